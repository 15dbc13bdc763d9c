"""Finds and fixes unsafe or slow joins in SQL that is meant for a real ClickHouse cluster."""
