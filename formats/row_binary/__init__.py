"""The RowBinary formats: each value as Native has it, but row after row.

The engine works on columns, and here no value can be found without reading all before it. So rows
are transposed by a compiled loop, and the reader of Native does the rest.
"""
