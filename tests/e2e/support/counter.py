"""A writer that never pauses, and whose history shows any step that was lost or repeated."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from support.database import Database
from support.pipeline import Pipeline

COUNTER_TABLES = """
    CREATE TABLE counter (id int PRIMARY KEY, n int);
    CREATE TABLE steps (n int PRIMARY KEY);
    INSERT INTO counter VALUES (1, 1);
    INSERT INTO steps VALUES (1);"""
_STEP = "WITH step AS (UPDATE counter SET n = n + 1 RETURNING n) INSERT INTO steps SELECT n FROM step"


@contextmanager
def counting(source: Database) -> Iterator[None]:
    """Each transaction raises the counter and adds its value to `steps`. At least one follows the block."""
    session = source.connect(autocommit=True)
    done = threading.Event()

    def write() -> None:
        while not done.wait(0.0005):
            session.execute(_STEP)
        session.execute(_STEP)

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            yield
        finally:
            done.set()
        writer.result()


def assert_each_step_once(pipeline: Pipeline) -> None:
    """For both tables in history mode, whenever each was loaded."""
    last = pipeline.source.value("SELECT n FROM counter")
    counter = pipeline.warehouse.versions("counter", "n")
    steps = pipeline.warehouse.versions("steps", "n")
    assert [n for n, *_ in counter] == list(range(counter[0][0], last + 1)), "the counter skips or repeats"
    assert [n for n, *_ in steps] == list(range(1, last + 1)), "a step is missing or repeated"

    starts = [start for _, start, _ in counter]
    assert [end for *_, end in counter] == [*starts[1:], None], "the counter's versions do not meet"
    assert len(set(starts)) == len(starts), "two versions start at once"
    both_known = max(starts[0], steps[0][1])
    for time in (both_known, *[start for start in starts if start > both_known][:200], starts[-1]):
        value = max(n for n, start, _ in counter if start <= time)
        assert value == sum(start <= time for _, start, _ in steps), f"the tables disagree as of {time}"
