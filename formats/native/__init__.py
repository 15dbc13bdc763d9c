"""The Native format: blocks of columns, as ClickHouse holds them in memory."""
