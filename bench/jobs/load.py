"""The first load of orders into history, against binary COPY to /dev/null."""

import os
from statistics import median

from bench import orders
from bench.equality import EqualityCheck, require_versions
from bench.options import Options, progress
from bench.replay import Replay
from bench.report import Figure, median_seconds, peak_memory, timing
from bench.servers import durable_server, psql_command, run_timed, settle

_AT_MOST = 1.6


def measure(options: Options) -> list[Figure]:
    rows = options.scaled(orders.ROWS)
    with durable_server() as source:
        progress("  making the table")
        orders.create(source, rows)
        replay = Replay.from_nothing(source, options.folder)
        if options.keep:
            replay.hold(options.folder)

        check = EqualityCheck(source, ["orders"], options.folder)
        copies, runs = [], []
        for _ in range(options.runs):
            settle(source)
            copies.append(run_timed(psql_command(source, f"\\copy orders TO '{os.devnull}' (FORMAT binary)")))
            progress(f"  COPY: {copies[-1]:.2f} s")
            runs.append(replay.run(check))
            require_versions(replay.varve.destination, "orders", rows)
        check.require_equal()

    ours, theirs = median_seconds(runs), median(copies)
    speed = Figure(
        f"{rows:,} rows",
        timing(rows, ours),
        peer=f"COPY: {timing(rows, theirs)}",
        ratio=f"{ours / theirs:.2f}x the time",
        target=f"at most {_AT_MOST}x",
        met=ours / theirs <= _AT_MOST,
    )
    return [speed, peak_memory(runs)]
