"""Runs a physical plan: cuts it into tasks, picks a replica for each, and retries on a loss."""
