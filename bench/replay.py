"""Repeats one `varve sync` from the same starting point, for medians and for profiling."""

import shlex
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, Self

from bench.equality import EqualityCheck
from bench.options import BenchError, progress
from bench.servers import psql_command, run_timed, settle
from bench.varve import Run, Varve
from tools.postgres import Postgres

_VARVES_SLOTS = "pg_replication_slots WHERE starts_with(slot_name, 'varve_')"
# A slot stays active for a moment after its client has gone.
_AWAIT_IDLE_SLOTS = f"""SET statement_timeout = '30s'; DO $$ BEGIN
    WHILE EXISTS (SELECT FROM {_VARVES_SLOTS} AND active) LOOP PERFORM pg_sleep(0.05); END LOOP; END $$"""
_DROP_SLOTS = f"SELECT pg_drop_replication_slot(slot_name) FROM {_VARVES_SLOTS}"
_DROP_PUBLICATIONS = """DO $$ DECLARE name text; BEGIN
    FOR name IN SELECT pubname FROM pg_publication WHERE starts_with(pubname, 'varve_') LOOP
        EXECUTE format('DROP PUBLICATION %I', name);
    END LOOP; END $$"""


@dataclass(frozen=True)
class Replay:
    source: Postgres
    varve: Varve
    rewind: Sequence[Sequence[str]]  # Commands that restore the starting point.

    @classmethod
    def from_nothing(cls, source: Postgres, folder: Path) -> Self:
        varve = Varve(source, folder)
        rewind = [
            psql_command(source, _AWAIT_IDLE_SLOTS, _DROP_SLOTS, _DROP_PUBLICATIONS),
            ["rm", "-rf", str(varve.folder)],
            ["mkdir", str(varve.folder)],
        ]
        return cls(source, varve, rewind)

    @classmethod
    def from_first_load(cls, source: Postgres, folder: Path) -> Self:
        """Loads the source now, and saves the slot and the file. Later changes are the backlog."""
        varve = Varve(source, folder)
        varve.sync()
        slots = source.psql(f"{_AWAIT_IDLE_SLOTS}; SELECT slot_name FROM {_VARVES_SLOTS}").split()
        if len(slots) != 1:
            raise BenchError(f"the first sync should leave one slot, but left {slots}")
        saved = folder / "after-first-load"
        source.psql(f"SELECT pg_copy_logical_replication_slot('{slots[0]}', 'saved')")
        run_timed(["cp", "-a", str(varve.folder), str(saved)])
        restore_slot = f"SELECT pg_copy_logical_replication_slot('saved', '{slots[0]}')"
        rewind = [
            psql_command(source, _AWAIT_IDLE_SLOTS, _DROP_SLOTS, restore_slot),
            ["rm", "-rf", str(varve.folder)],
            ["cp", "-a", str(saved), str(varve.folder)],
        ]
        return cls(source, varve, rewind)

    def run(self, check: EqualityCheck) -> Run:
        for command in self.rewind:
            run_timed(command)
        settle(self.source)
        run = self.varve.sync()
        progress(f"  varve sync: {run.seconds:.2f} s, {run.peak_bytes / 1e6:.0f} MB")
        check.record(self.varve.destination)
        return run

    def hold(self, folder: Path) -> NoReturn:
        """Writes a script that does one replay, and keeps the server up for it until interrupted."""
        script = folder / "replay"
        lines = [
            "#!/usr/bin/env bash",
            "set -e",
            *map(shlex.join, self.rewind),
            "sync",
            f'time "$@" {shlex.join(self.varve.sync_command)}',
        ]
        script.write_text("\n".join(lines) + "\n")
        script.chmod(0o755)
        settle(self.source)
        progress(f"ready: run `{script}`, or `{script} perf record -g`. Ctrl-C here removes the server.")
        while True:
            signal.pause()
