"""SQL only: parsing, name resolution, the placement proof and the rewrite. Internal."""
