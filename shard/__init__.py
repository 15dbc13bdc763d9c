"""Data only: operators, kernels and parts on disk. Knows no SQL. Internal."""
