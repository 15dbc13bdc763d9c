"""The operators that stream: each holds little more than one batch."""
