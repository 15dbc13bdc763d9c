"""Window functions over sorted rows.

Every row has a frame of its own, and to aggregate each apart would take quadratic time. But the
frames' starts and ends only move forwards, so `frames` finds them all as two arrays, and a state
slides over them in one pass. A partition that outgrows memory goes through `spilled`.
"""
