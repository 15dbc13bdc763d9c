"""Key columns as kernels compare them: one integer or one byte string for each row."""
