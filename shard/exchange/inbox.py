"""The receiving end of an exchange on one site."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from typing import Protocol

from shardjoin.plan.physical import Exchange
from shardjoin.plan.topology import COORDINATOR
from shardjoin.shard.batch import Batch
from shardjoin.shard.context import Context, StepStats
from shardjoin.shard.exchange.messages import Channel, Packet
from shardjoin.shard.join.key_filter import KeyFilter
from shardjoin.shard.sort import merge_sorted
from shardjoin.shard.sort.order import sorted_blocks

POLL_SECONDS = 0.05  # how soon a thread that waits sees that its query was stopped


class Sources(Protocol):
    """The sending ends of a site's channels, wherever they are."""

    def fetch(self, channel: Channel, filters: Sequence[KeyFilter] = ()) -> Future[Packet]: ...

    def close(self, channel: Channel) -> None:
        """No more of its rows are wanted."""

    def wait(self, fetches: Sequence[Future[Packet]], context: Context) -> None:
        """Until one is answered, or `context` may have been cancelled. Raise if none will be."""


class Inbox:
    """Has one fetch under way for each source, so the next packet travels while one is used."""

    def __init__(self, channels: Sequence[Channel], *, relayed: bool) -> None:
        self._open = list(channels)
        self._relayed = relayed
        self._fetches: dict[Channel, Future[Packet]] = {}

    def start(self, sources: Sources, filters: Sequence[KeyFilter] = ()) -> None:
        """Ask for the first rows, which sets their stage running."""
        self._fetches = {channel: sources.fetch(channel, filters) for channel in self._open}

    def receive(self, sources: Sources, exchange: Exchange, context: Context) -> Iterator[Batch]:
        channels = list(self._open)
        stats = context.stats[exchange] if exchange.moves_rows else StepStats()
        try:
            if not self._fetches:
                filters = context.key_filters.pop(exchange, [])
                self.start(sources, filters)
                remote = sum(map(self._is_between_shards, channels))
                stats.bytes_moved += remote * sum(each.words.nbytes for each in filters)
            if not exchange.order or len(channels) < 2:
                # A small result then comes in the order of its sources, the same each time.
                wait(self._fetches.values(), POLL_SECONDS, FIRST_EXCEPTION)
                yield from self._batches(sources, channels, stats, context)
                return
            streams = [self._batches(sources, [channel], stats, context) for channel in channels]
            if not self._all_fit_a_block(sources, context):
                yield from merge_sorted(streams, exchange.order, context)
            elif batches := [batch for stream in streams for batch in stream]:
                whole = Batch.concat(batches)
                yield from sorted_blocks(whole, exchange.order, whole.rows, context.check)
        finally:
            self.close(sources)

    def _all_fit_a_block(self, sources: Sources, context: Context) -> bool:
        """Then to sort the rows once is quicker than to set up a merge."""
        rows = 0
        for channel in self._open:
            packet = self._fetches[self._next_arrival(sources, [channel], context)].result()
            rows += sum(batch.rows for batch in packet.batches)
            if not packet.last or rows > context.settings.max_block_size:
                return False
        return True

    def close(self, sources: Sources) -> None:
        channels, self._open = self._open, []
        for channel in channels:
            fetch = self._fetches.pop(channel, None)
            if not (fetch and fetch.done() and (fetch.exception() or fetch.result().last)):
                sources.close(channel)

    def _batches(
        self, sources: Sources, channels: list[Channel], stats: StepStats, context: Context
    ) -> Iterator[Batch]:
        while channels:
            channel = self._next_arrival(sources, channels, context)
            packet = self._fetches[channel].result()
            channels.remove(channel)
            if packet.last:
                self._open.remove(channel)
                del self._fetches[channel]
            else:
                channels.append(channel)  # behind the others, so that no source is starved
                self._fetches[channel] = sources.fetch(channel)
            if self._is_between_shards(channel):
                stats.bytes_moved += sum(batch.nbytes for batch in packet.batches)
            yield from packet.batches

    def _next_arrival(self, sources: Sources, channels: list[Channel], context: Context) -> Channel:
        while True:
            context.check()
            for channel in channels:
                if self._fetches[channel].done():
                    return channel
            sources.wait([self._fetches[channel] for channel in channels], context)

    def _is_between_shards(self, channel: Channel) -> bool:
        if channel.target in (channel.source, COORDINATOR):
            return False
        return channel.source != COORDINATOR or self._relayed
