"""What ClickHouse means, in plain Python: errors, settings, types and functions. Internal."""
