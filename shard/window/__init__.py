"""Window functions over sorted rows."""
