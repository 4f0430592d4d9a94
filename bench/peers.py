"""PostgreSQL's own ways to read a backlog of changes."""

import os
import time
from collections.abc import Sequence

import psycopg

from bench.options import BenchError, progress
from bench.servers import run_timed, settle
from tools.postgres import Postgres

_PATIENCE_SECONDS = 1800
_SLOT_IS_ACTIVE = "SELECT active FROM pg_replication_slots WHERE slot_name = 'peer'"
_CREATE_END_MARK = "CREATE TABLE backlog_end (id integer PRIMARY KEY)"


class Peers:
    """Call `prepare`, `mark_start` and `mark_end` in that order; each run then reads a copy of one slot."""

    def __init__(self, source: Postgres, subscriber: Postgres, tables: Sequence[str]) -> None:
        self._source = source
        self._subscriber = subscriber
        self._tables = tables
        self._end_lsn = ""
        self._row_counts_of_replicas: list[str] = []

    def prepare(self) -> None:
        """Both servers must hold the same rows by now."""
        self._subscriber.psql(_CREATE_END_MARK)
        self._source.psql(_CREATE_END_MARK)
        self._source.psql(f"CREATE PUBLICATION peer FOR TABLE {', '.join(self._tables)}, backlog_end")

    def mark_start(self) -> None:
        self._source.psql("SELECT pg_create_logical_replication_slot('peer_start', 'pgoutput')")

    def mark_end(self) -> None:
        self._source.psql("INSERT INTO backlog_end VALUES (1)")
        self._end_lsn = self._source.psql("SELECT pg_current_wal_flush_lsn()")

    def time_recvlogical(self) -> float:
        self._rewind()
        plugin_options = ("proto_version=1", "publication_names=peer", "binary=true")
        command = [self._source.program("pg_recvlogical"), f"--dbname={self._source.url()}", "--slot=peer"]
        command += ["--start", "--no-loop", f"--endpos={self._end_lsn}", f"--file={os.devnull}"]
        command += ["--fsync-interval=0", *(f"--option={option}" for option in plugin_options)]
        seconds = run_timed(command)
        progress(f"  pg_recvlogical: {seconds:.2f} s")
        return seconds

    def time_subscription(self) -> float:
        """From the apply worker's connection to its last commit, into indexed tables with no history."""
        subscriber = self._subscriber
        subscriber.psql("CREATE DATABASE replica TEMPLATE postgres STRATEGY file_copy", "template1")
        subscriber.psql(
            f"""CREATE SUBSCRIPTION peer CONNECTION '{self._source.url()}' PUBLICATION peer
                WITH (create_slot = false, copy_data = false, enabled = false, binary = true)""",
            "replica",
        )
        self._rewind()
        subscriber.psql("ALTER SUBSCRIPTION peer ENABLE", "replica")
        start = _wait_until(self._source.url(), _SLOT_IS_ACTIVE)
        seconds = _wait_until(subscriber.url("replica"), "SELECT EXISTS (SELECT FROM backlog_end)") - start
        progress(f"  subscription: {seconds:.2f} s")
        subscriber.psql(
            """ALTER SUBSCRIPTION peer DISABLE; ALTER SUBSCRIPTION peer SET (slot_name = NONE);
               DROP SUBSCRIPTION peer""",
            "replica",
        )
        self._row_counts_of_replicas.append(self._row_counts(subscriber, "replica"))
        subscriber.psql("DROP DATABASE replica WITH (FORCE)")
        return seconds

    def require_complete_replicas(self) -> None:
        expected = self._row_counts(self._source, "postgres")
        for found in self._row_counts_of_replicas:
            if found != expected:
                raise BenchError(f"the subscription ended with {found} rows, the source with {expected}")

    def _row_counts(self, server: Postgres, database: str) -> str:
        counts = ", ".join(f"(SELECT count(*) FROM {table})" for table in self._tables)
        return server.psql(f"SELECT {counts}", database)

    def _rewind(self) -> None:
        _wait_until(self._source.url(), f"SELECT ({_SLOT_IS_ACTIVE}) IS NOT TRUE")
        self._source.psql("""
            SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = 'peer';
            SELECT pg_copy_logical_replication_slot('peer_start', 'peer')""")
        settle(self._source, self._subscriber)


def _wait_until(url: str, condition: str) -> float:
    """Returns the time at which the query was first seen to be true."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with psycopg.connect(url, autocommit=True) as connection:
        while connection.execute(condition).fetchone() != (True,):
            if time.monotonic() > deadline:
                raise BenchError(f"gave up waiting for: {condition}")
            time.sleep(0.01)
    return time.monotonic()
