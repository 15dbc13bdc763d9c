"""Speed and memory, measured beside other engines in the same run."""
