"""Moves rows between sites.

The steps below an Exchange are a stage. On each source a thread runs them and fills an Outbox,
which has a bounded queue for each target. A target's Inbox pulls from those queues, so a slow
consumer slows its producers and nothing piles up in between.
"""
