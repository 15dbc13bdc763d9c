"""GROUP BY and DISTINCT: rows are numbered by their keys, and states lie in arrays by number."""
