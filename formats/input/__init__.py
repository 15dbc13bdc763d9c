"""Readers. Each turns bytes into Arrow or Python values, which `convert` then makes exact."""
