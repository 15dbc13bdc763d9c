"""The headline join on eight kinds of keys, beside other engines: `python -m benchmarks.joins`."""
