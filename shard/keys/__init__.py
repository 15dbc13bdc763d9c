"""Key columns as kernels compare them: one integer or one byte string for each row.

Joins, groupings and exchanges all ask whether two rows have the same key, and a key may be any list
of types. A kernel compiled for each list would take longer to compile than to run, so every key is
first brought to one of these two forms.
"""
