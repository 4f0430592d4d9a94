"""Checks that Varve's current rows equal the source's, by count and checksum, without Varve's help."""

import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from bench.options import BenchError
from bench.servers import psql_command, run_timed
from tools.postgres import Postgres


class _Digest(NamedTuple):
    rows: int
    checksum: int


class EqualityCheck:
    """Call `record` after each run, and `require_equal` once when all timing is over.

    Reading the source sets hint bits and so writes log, which later runs would have to read through.
    """

    def __init__(self, source: Postgres, tables: Sequence[str], scratch: Path) -> None:
        self._source = source
        self._export = scratch / "source.csv"
        self._types = {table: _column_types(source, table) for table in tables}
        self._recorded: list[tuple[str, _Digest]] = []

    def record(self, destination: Path) -> None:
        for table, types in self._types.items():
            self._recorded.append((table, _digest(str(destination), f"{table}_current", types)))

    def require_equal(self) -> None:
        if not self._recorded:
            raise BenchError("no result was recorded to compare with the source")
        expected = {table: self._digest_of_source(table) for table in self._types}
        for table, found in self._recorded:
            if found != expected[table]:
                raise BenchError(f"{table} differs: the source has {expected[table]}, Varve wrote {found}")

    def _digest_of_source(self, table: str) -> _Digest:
        types = self._types[table]
        run_timed(psql_command(self._source, f"\\copy {table} TO '{self._export}' (FORMAT csv)"))
        rows = f"""read_csv('{self._export}', columns = {types!r}, auto_detect = false, header = false,
                            allow_quoted_nulls = false)"""
        try:
            return _digest(":memory:", rows, types)
        finally:
            self._export.unlink()


def require_versions(destination: Path, table: str, expected: int) -> None:
    """Equal current rows say nothing of the closed versions."""
    found, *_ = _query_apart(str(destination), f"SELECT count(*) FROM {table}")
    if found != expected:
        raise BenchError(f"{table} should hold {expected} versions, but holds {found}")


def _column_types(source: Postgres, table: str) -> dict[str, str]:
    """DuckDB takes PostgreSQL's own names for the types in these workloads."""
    rows = source.psql(f"""
        SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
        WHERE attrelid = '{table}'::regclass AND attnum > 0 ORDER BY attnum""")
    return dict(row.split("|") for row in rows.splitlines())


def _digest(database: str, relation: str, types: dict[str, str]) -> _Digest:
    # The padding of character(n) is not part of its value.
    values = ", ".join(
        f"rtrim({name})" if kind.startswith("character(") else f"{name}::{kind}"
        for name, kind in types.items()
    )
    query = f"SELECT count(*), coalesce(sum(hash({values})), 0) FROM {relation}"
    return _Digest(*_query_apart(database, query))


def _query_apart(database: str, query: str) -> tuple[int, ...]:
    # Linux starts a child's peak memory at its parent's, so this process has to stay small.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:
        return apart.submit(_query, database, query).result()


def _query(database: str, query: str) -> tuple[int, ...]:
    import duckdb  # Only in the child, for the same reason.

    try:
        with duckdb.connect(
            database, read_only=database != ":memory:", config={"autoinstall_known_extensions": False}
        ) as connection:
            connection.execute("SET enable_progress_bar = false")
            return connection.execute(query).fetchall()[0]
    except duckdb.Error as error:
        raise BenchError(f"could not read {database}: {error}") from None
