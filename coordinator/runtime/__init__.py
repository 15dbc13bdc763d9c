"""Where the nodes live: each in a Ray actor, or all in this process."""
