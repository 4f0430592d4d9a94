"""A whole sample shop, in history mode."""

from collections import Counter
from pathlib import Path

import pytest

DUMP = Path(__file__).resolve().parents[3] / "shared/data/chinook/Chinook_PostgreSql.sql"

EDITS = [
    "UPDATE track SET unit_price = unit_price + 0.30 WHERE genre_id = 1",
    """INSERT INTO artist VALUES (1000, 'Orquesta Ñandú');
    INSERT INTO album VALUES (1000, 'It''s "Live"', 1000);
    UPDATE track SET album_id = 1000, composer = NULL WHERE album_id = 4""",
    """DELETE FROM invoice_line WHERE invoice_id IN (SELECT invoice_id FROM invoice WHERE customer_id = 7);
    DELETE FROM invoice WHERE customer_id = 7;
    DELETE FROM customer WHERE customer_id = 7""",
    "UPDATE playlist_track SET playlist_id = 2 WHERE playlist_id = 17",
    "UPDATE employee SET hire_date = hire_date + interval '1 day 1 microsecond', reports_to = 1",
    """TRUNCATE playlist CASCADE;
    INSERT INTO playlist VALUES (1, 'Music'); INSERT INTO playlist_track VALUES (1, 1)""",
]


@pytest.mark.skipif(not DUMP.exists(), reason="the Chinook sample is not in ../shared/data/chinook")
def test_chinook_equals_its_source_after_edits_and_as_of_each(pipeline, source, warehouse):
    _, _, script = DUMP.read_text(encoding="utf-8-sig").partition("\\c chinook;")
    source.execute(script)
    tables = source.column("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    assert len(tables) == 11

    def contents():
        return {table: Counter(source.rows(f"SELECT * FROM {table}")) for table in tables}

    pipeline.sync("--mode", "history")
    states = {source.now(): contents()}
    for edit in EDITS:
        committed = source.commit(edit)
        states[committed] = contents()
    pipeline.sync()

    for table in tables:
        pipeline.assert_equal(table, f"{table}_current")
    with warehouse.open() as connection:
        for time, state in states.items():
            for table in tables:
                as_of = f"""SELECT * EXCLUDE (_valid_from, _valid_to, _is_current) FROM {table}
                    WHERE _valid_from <= $1 AND (_valid_to IS NULL OR _valid_to > $1)"""
                assert Counter(connection.execute(as_of, [time]).fetchall()) == state[table], (table, time)
