"""Where the nodes live: each in a Ray actor, or all in this process.

Real use wants a process for each node, and a test wants no start-up time. Both runtimes give the
interface of base.py and run the same node, so nothing above them knows which it has.
"""
