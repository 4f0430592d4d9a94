"""A partitioned table lands as one table, and a change that the log does not show stops the pipeline."""

import pytest

# One leaf has its columns in another order, and one is partitioned again.
EVENTS = """
    CREATE TABLE events (id int PRIMARY KEY, v text, n int) PARTITION BY RANGE (id);
    CREATE TABLE events_0 PARTITION OF events FOR VALUES FROM (0) TO (10);
    CREATE TABLE events_1 (n int, gone int, v text, id int NOT NULL);
    ALTER TABLE events_1 DROP gone;
    ALTER TABLE events ATTACH PARTITION events_1 FOR VALUES FROM (10) TO (20);
    CREATE TABLE events_2 PARTITION OF events FOR VALUES FROM (20) TO (30) PARTITION BY HASH (id);
    CREATE TABLE events_2a PARTITION OF events_2 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    INSERT INTO events VALUES (1, 'a', 100), (11, 'b', 200), (21, 'c', 300);"""
NEW_PARTITION = "CREATE TABLE events_3 PARTITION OF events FOR VALUES FROM (30) TO (40);"


@pytest.fixture(autouse=True)
def _events(source):
    source.execute(EVENTS)


def test_partitions_land_as_one_table_whatever_their_column_order(pipeline, source, warehouse):
    pipeline.sync()
    assert warehouse.tables() == ["events"]
    pipeline.assert_equal("events")
    source.execute("""
        INSERT INTO events VALUES (2, 'd', 1), (12, 'e', 2), (22, 'f', 3);
        UPDATE events SET n = n + 1; DELETE FROM events_1 WHERE id = 11""")
    pipeline.sync()
    pipeline.assert_equal("events")


def test_a_row_that_moves_between_partitions_is_a_key_change(pipeline, source, warehouse):
    pipeline.sync("--mode", "history")
    time = source.commit("UPDATE events SET id = 15 WHERE id = 1")
    pipeline.sync()
    (old, _, closed), opened = warehouse.versions("(FROM events WHERE v = 'a')", "id")
    assert (old, closed, opened) == (1, time, (15, time, None))


def test_truncating_the_whole_table_is_followed(pipeline, source, warehouse):
    pipeline.sync()
    source.execute("TRUNCATE events; INSERT INTO events VALUES (12, 'new', 0)")
    for _ in range(2):
        pipeline.sync()
        assert warehouse.rows("FROM events") == [(12, "new", 0)]


def test_an_empty_partition_created_between_runs_is_followed(pipeline, source):
    pipeline.sync()
    for script in (NEW_PARTITION, "INSERT INTO events VALUES (31, 'd', 0)", "TRUNCATE events"):
        source.execute(script)
    source.execute("INSERT INTO events VALUES (32, 'e', 0)")
    pipeline.sync()
    pipeline.assert_equal("events")


def test_an_empty_partition_created_while_following_is_followed(pipeline, source):
    process = pipeline.follow()
    source.execute(NEW_PARTITION + "INSERT INTO events VALUES (31, 'd', 0)")
    pipeline.wait_for_rows(process, "SELECT v FROM events WHERE id = 31", [("d",)])
    process.stop()
    source.execute("UPDATE events SET v = 'z'")
    pipeline.sync()
    pipeline.assert_equal("events")


@pytest.mark.parametrize(
    ("script", "partition"),
    [
        pytest.param(
            """CREATE TABLE events_3 (LIKE events); INSERT INTO events_3 VALUES (31, 'unlogged', 0); COMMIT;
            ALTER TABLE events ATTACH PARTITION events_3 FOR VALUES FROM (30) TO (40)""",
            "events_3",
            id="attach-with-rows",
        ),
        pytest.param(
            """CREATE TABLE events_3 (LIKE events); INSERT INTO events_3 VALUES (31, 'unlogged', 0);
            ALTER TABLE events ATTACH PARTITION events_3 FOR VALUES FROM (30) TO (40)""",
            "events_3",
            id="create-fill-and-attach-at-once",
        ),
        pytest.param("ALTER TABLE events DETACH PARTITION events_1", "partition", id="detach"),
        pytest.param("DROP TABLE events_1", "partition", id="drop"),
        pytest.param("TRUNCATE events_1", "truncate", id="truncate-one"),
        pytest.param(
            """ALTER TABLE events DETACH PARTITION events_1; COMMIT; DELETE FROM events_1; COMMIT;
            ALTER TABLE events ATTACH PARTITION events_1 FOR VALUES FROM (10) TO (20)""",
            "partition",
            id="detach-edit-and-attach-again",
        ),
        pytest.param(
            """ALTER TABLE events DETACH PARTITION events_2; COMMIT; DELETE FROM events_2; COMMIT;
            ALTER TABLE events ATTACH PARTITION events_2 FOR VALUES FROM (20) TO (30)""",
            "partition",
            id="the-same-with-a-partition-of-partitions",
        ),
    ],
)
def test_a_change_of_partitions_that_moves_rows_stops_the_pipeline(
    pipeline, source, warehouse, script, partition
):
    pipeline.sync()
    for transaction in script.split("COMMIT;"):
        source.execute(transaction)
    for _ in range(2):
        pipeline.sync(code=1).assert_says("events", partition)
    assert warehouse.column("SELECT id FROM events ORDER BY id") == [1, 11, 21]


@pytest.mark.parametrize(
    ("unlog", "partition", "key"),
    [
        ("ALTER TABLE events_0 SET UNLOGGED", "events_0", 2),
        (NEW_PARTITION.replace("CREATE", "CREATE UNLOGGED"), "events_3", 31),
    ],
    ids=["known", "new"],
)
def test_a_partition_that_was_unlogged_for_a_while_stops_the_pipeline(
    pipeline, source, warehouse, unlog, partition, key
):
    pipeline.sync()
    source.execute(unlog)
    source.execute(f"INSERT INTO events VALUES ({key}, 'not in the log', 0)")
    source.execute(f"ALTER TABLE {partition} SET LOGGED")
    for _ in range(2):
        pipeline.sync(code=1).assert_says("events", partition)
    assert warehouse.column("SELECT id FROM events ORDER BY id") == [1, 11, 21]


def test_a_tables_only_partition_that_was_unlogged_for_a_while_stops_the_pipeline(pipeline, source):
    source.execute("DROP TABLE events_1, events_2")
    pipeline.sync()
    source.execute("ALTER TABLE events_0 SET UNLOGGED")
    source.execute("INSERT INTO events VALUES (2, 'not in the log', 0)")
    source.execute("ALTER TABLE events_0 SET LOGGED")
    pipeline.sync(code=1).assert_says("events_0")


def test_a_published_table_that_was_written_and_then_attached_empty_is_followed(pipeline, source):
    source.execute("CREATE PUBLICATION shared FOR ALL TABLES")
    process = pipeline.follow("--publication", "shared")
    source.execute("CREATE TABLE events_3 (LIKE events INCLUDING ALL)")
    source.execute("INSERT INTO events_3 VALUES (30, 'trial', 0)")
    source.execute("DELETE FROM events_3; INSERT INTO events VALUES (2, 'before', 0)")
    pipeline.wait_for_rows(process, "SELECT id FROM events WHERE n = 0", [(2,)])

    source.execute("ALTER TABLE events ATTACH PARTITION events_3 FOR VALUES FROM (30) TO (40)")
    source.execute("INSERT INTO events VALUES (31, 'attached', 0), (3, 'after', 0)")
    pipeline.wait_for_rows(process, "SELECT v FROM events WHERE id = 3", [("after",)])
    process.stop()
    pipeline.assert_equal("events")


def test_a_keyless_partition_without_full_identity_is_refused(pipeline, source):
    source.execute("""
        CREATE TABLE notes (n int) PARTITION BY LIST (n); ALTER TABLE notes REPLICA IDENTITY FULL;
        CREATE TABLE notes_1 PARTITION OF notes FOR VALUES IN (1); INSERT INTO notes VALUES (1), (1)""")
    pipeline.sync(code=1).assert_says("notes_1 REPLICA IDENTITY FULL")
    pipeline.assert_untouched()

    source.execute("ALTER TABLE notes_1 REPLICA IDENTITY FULL")
    pipeline.sync()
    source.execute("DELETE FROM notes WHERE ctid = '(0,1)'")
    pipeline.sync()
    pipeline.assert_equal("notes")


def test_a_reloaded_partitioned_table_with_a_failed_update_is_not_taken_for_rewritten(pipeline, source):
    source.execute(
        "CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);"
        "CREATE TABLE t_all PARTITION OF t DEFAULT; INSERT INTO t VALUES (1, 'old')"
    )
    pipeline.sync()
    source.execute("BEGIN; TRUNCATE t; INSERT INTO t VALUES (2, 'new'); COMMIT")
    source.execute("BEGIN; UPDATE t SET v = 'undone'; ROLLBACK")  # Overwrites the row's command number.

    pipeline.sync()

    assert pipeline.warehouse.column("SELECT v FROM t") == ["new"]
