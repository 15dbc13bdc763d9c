"""Ten reporting queries over TPC-H data, beside chdb."""
