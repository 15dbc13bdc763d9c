"""TPC-H's 22 queries, beside DuckDB and chdb."""
