"""Runs the real program with default settings, and measures it from outside."""

import os
import signal
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bench.options import BenchError
from tools.postgres import Postgres, client_environment


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int


class Process:
    """A running Varve. Leaving the `with` block kills it if it is still there."""

    def __init__(self, command: Sequence[str], log: Path) -> None:
        self._log = log
        self._start = time.monotonic()
        with log.open("wb") as output:
            self._process = subprocess.Popen(command, stdout=output, stderr=output, env=client_environment())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def require_running(self) -> None:
        if self._process.poll() is not None:
            raise self._failure()

    def stop(self) -> Run:
        self.require_running()
        os.kill(self._process.pid, signal.SIGTERM)
        return self.wait()

    def wait(self) -> Run:
        _, status, usage = os.wait4(self._process.pid, 0)
        seconds = time.monotonic() - self._start
        self._process.returncode = os.waitstatus_to_exitcode(status)
        if self._process.returncode != 0:
            raise self._failure()
        return Run(seconds, usage.ru_maxrss * 1024)

    def _failure(self) -> BenchError:
        output = self._log.read_text(errors="replace")[-4000:]
        return BenchError(f"varve sync ended with status {self._process.returncode}:\n{output}")


class Varve:
    """One pipeline in history mode, from a server into a DuckDB file."""

    def __init__(self, source: Postgres, folder: Path) -> None:
        self._program = os.environ["VARVE_BIN"]
        self._log = folder / "varve.log"
        self.folder = folder / "destination"
        self.folder.mkdir()
        self.destination = self.folder / "bench.duckdb"
        self.sync_command = [self._program, "sync", source.url(), str(self.destination), "--mode", "history"]

    def sync(self) -> Run:
        with Process(self.sync_command, self._log) as process:
            return process.wait()

    def follow(self) -> Process:
        return Process([*self.sync_command, "--follow"], self._log)

    def query_integer(self, query: str) -> int:
        command = [self._program, "sql", str(self.destination), query, "--format", "csv"]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode != 0:
            raise BenchError(f"varve sql failed: {result.stderr.strip()}")
        return int(result.stdout.splitlines()[-1])
