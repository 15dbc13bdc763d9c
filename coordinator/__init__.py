"""Joins SQL to data: statements, planning, scheduling and commits. Internal."""
