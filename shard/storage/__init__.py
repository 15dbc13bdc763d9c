"""Immutable parts on a node's disk."""
