"""Readers. Each turns bytes into Arrow or Python values, which `convert` then makes exact.

Data may come from a pipe, be larger than memory, or have been saved by a spreadsheet. A reader only
finds the fields, a piece at a time. Giving them types is one step that all formats share, so a text
means the same in each, and a bad value is reported with its place (blocks.py).
"""
