"""The RowBinary formats: each value as Native has it, but row after row."""
