"""Races Varve and its peers through one backlog of changes, one at a time."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from bench.equality import EqualityCheck
from bench.options import Options, progress
from bench.peers import Peers
from bench.replay import Replay
from bench.servers import durable_server
from bench.varve import Run
from tools.postgres import Postgres


@dataclass(frozen=True)
class Workload:
    tables: Sequence[str]
    create: Callable[[Postgres], None]  # Must make the same rows on any server.
    change: Callable[[Postgres], int]  # Returns the number of rows changed.


@dataclass
class Race:
    changes: int
    varve: list[Run] = field(default_factory=list)
    subscription_seconds: list[float] = field(default_factory=list)
    recvlogical_seconds: list[float] = field(default_factory=list)


def race(workload: Workload, options: Options, *, with_recvlogical: bool) -> Race:
    with durable_server() as source, durable_server() as subscriber:
        progress("  making the tables")
        with ThreadPoolExecutor() as pool:
            list(pool.map(workload.create, (source, subscriber)))
        peers = Peers(source, subscriber, workload.tables)
        peers.prepare()
        replay = Replay.from_first_load(source, options.folder)
        peers.mark_start()
        progress("  making the backlog")
        result = Race(workload.change(source))
        peers.mark_end()
        if options.keep:
            subscriber.destroy()
            replay.hold(options.folder)

        check = EqualityCheck(source, workload.tables, options.folder)
        for _ in range(options.runs):
            result.subscription_seconds.append(peers.time_subscription())
            if with_recvlogical:
                result.recvlogical_seconds.append(peers.time_recvlogical())
            result.varve.append(replay.run(check))
        check.require_equal()
        peers.require_complete_replicas()
        return result
