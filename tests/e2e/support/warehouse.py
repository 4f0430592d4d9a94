"""A DuckDB file, read with DuckDB's Python client."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from support.database import Row
from support.waiting import wait_until

_CONFIG = {"autoinstall_known_extensions": False, "threads": 1}


class Warehouse:
    """Each call opens the file, waiting while a running Varve holds it, and closes it again."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __str__(self) -> str:
        return str(self.path)

    @contextmanager
    def open(self, *, read_only: bool = True) -> Iterator[duckdb.DuckDBPyConnection]:
        """Varve cannot write the file until the block ends."""
        with wait_until(
            lambda: self._try_to_open(read_only), f"Varve to let go of {self.path}"
        ) as connection:
            connection.execute("SET TimeZone = 'UTC'")
            yield connection

    def execute(self, script: str) -> None:
        with self.open(read_only=False) as connection:
            connection.execute(script)

    def rows(self, query: str, parameters: Sequence[Any] | None = None) -> list[Row]:
        with self.open() as connection:
            return connection.execute(query, parameters).fetchall()

    def column(self, query: str, parameters: Sequence[Any] | None = None) -> list[Any]:
        return [row[0] for row in self.rows(query, parameters)]

    def value(self, query: str, parameters: Sequence[Any] | None = None) -> Any:
        (value,) = self.column(query, parameters)
        return value

    def versions(self, table: str, columns: str = "id, v") -> list[Row]:
        """A history table's `columns`, start and end, oldest first."""
        return self.rows(
            f"SELECT {columns}, _valid_from, _valid_to FROM {table} ORDER BY _valid_from, {columns}"
        )

    def columns(self, table: str) -> dict[str, str]:
        """Names and types, in order. `table` is written as in SQL."""
        return {name: type_ for name, type_, *_ in self.rows(f"DESCRIBE {table}")}

    def tables(self) -> list[str]:
        """The tables and views that users see, with the schema unless it is `main`."""
        if not self.path.exists():
            return []
        return self.column("""
            SELECT if(table_schema = 'main', '', table_schema || '.') || table_name
            FROM information_schema.tables WHERE NOT starts_with(table_schema, '_varve') ORDER BY 1""")

    def _try_to_open(self, read_only: bool) -> duckdb.DuckDBPyConnection | None:
        try:
            return duckdb.connect(self.path, read_only=read_only, config=_CONFIG)
        except duckdb.IOException as error:
            if "Could not set lock" not in str(error):
                raise
            return None
