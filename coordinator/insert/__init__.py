"""INSERT as a plan: from its source, through conversion and defaults, to new parts."""
