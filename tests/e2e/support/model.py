"""What each mode must hold after a series of commits, worked out a row at a time with no help from Varve."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from support.database import Row

# Stands for the time of the first load, which only Varve knows exactly.
LOADED = "loaded"


@dataclass(frozen=True)
class Change:
    """An insert has no `old`, a delete no `new`, and a truncate neither."""

    old: Row | None = None
    new: Row | None = None

    def apply_to(self, rows: list[Row]) -> None:
        if self.old is None and self.new is None:
            rows.clear()
        if self.old is not None:
            rows.remove(self.old)
        if self.new is not None:
            rows.append(self.new)


@dataclass(frozen=True)
class Commit:
    """One transaction's changes to one table."""

    time: datetime
    changes: Sequence[Change]


@dataclass(frozen=True)
class Model:
    """A table that began as `loaded`, then saw `commits`. Its key is the first `key_length` columns."""

    key_length: int
    loaded: Sequence[Row]
    commits: Sequence[Commit]

    def states(self) -> Iterator[tuple[datetime | str, Counter[Row]]]:
        rows = list(self.loaded)
        yield LOADED, Counter(rows)
        for commit in self.commits:
            for change in commit.changes:
                change.apply_to(rows)
            yield commit.time, Counter(rows)

    def mirror(self) -> list[Row]:
        *_, (_, last) = self.states()
        return list(last.elements())

    def history(self) -> list[Row]:
        """Each row, then its start, its end and whether it is current."""
        closed = []
        starts: dict[Row, list] = {}
        before: Counter[Row] = Counter()
        for time, after in self.states():
            closed += [(*row, starts[row].pop(), time, False) for row in (before - after).elements()]
            for row in (after - before).elements():
                starts.setdefault(row, []).append(time)
            before = after
        return closed + [(*row, start, None, True) for row, times in starts.items() for start in times]

    def soft_delete(self) -> list[Row]:
        """Each row, then whether it is deleted and when it last changed."""
        live = [(row, LOADED) for row in self.loaded]
        marked = []
        for time, change in self._changes():
            if change == Change():
                marked += [(row, time) for row, _ in live]
                live = []
            if change.old is not None:
                del live[max(index for index, (row, _) in enumerate(live) if row == change.old)]
                if change.new is None or self._key(change.old) != self._key(change.new):
                    marked.append((change.old, time))
            if change.new is not None:
                live.append((change.new, time))
        if self.key_length:
            last_of_each_key = {self._key(row): (row, time) for row, time in marked}
            live_keys = {self._key(row) for row, _ in live}
            marked = [entry for key, entry in last_of_each_key.items() if key not in live_keys]
        return [(*row, False, time) for row, time in live] + [(*row, True, time) for row, time in marked]

    def log(self) -> list[Row]:
        """The operation, what it names and its time, in order. A delete need only name its key."""
        entries = [("I", row, LOADED) for row in self.loaded]
        for time, change in self._changes():
            old, new = change.old, change.new
            if change == Change():
                entries.append(("T", (), time))
            elif old and new and self.key_length and self._key(old) == self._key(new):
                entries.append(("U", new, time))
            else:
                entries += [("D", self.identity(old), time)] if old else []
                entries += [("I", new, time)] if new else []
        return entries

    def identity(self, row: Row) -> Row:
        return self._key(row) or row

    def _key(self, row: Row) -> Row:
        return row[: self.key_length]

    def _changes(self) -> Iterator[tuple[datetime, Change]]:
        return ((commit.time, change) for commit in self.commits for change in commit.changes)
