"""Where changes may have been missed, the pipeline stops and does not go on across the gap."""

import shutil

import pytest

from support.pipeline import Pipeline
from support.samples import TWO_ITEMS

MISSED = "DELETE FROM items WHERE id = 1"


def synced(pipeline: Pipeline) -> str:
    """Returns the name of the slot and of the publication."""
    pipeline.source.execute(TWO_ITEMS)
    pipeline.sync()
    pipeline.source.wait_for_idle_slots()
    return pipeline.source.slots()[0]


def assert_stops(pipeline: Pipeline, *phrases: str) -> None:
    pipeline.source.execute("INSERT INTO items VALUES (9, 'after the gap')")
    for flags in ((), ("--follow",)):
        pipeline.sync(*flags, code=1).assert_says(*phrases)
    assert pipeline.warehouse.column("SELECT id FROM items ORDER BY id") == [1, 2]


@pytest.mark.parametrize(
    "steps",
    [
        ["ALTER PUBLICATION {} DROP TABLE items", MISSED],
        ["ALTER PUBLICATION {} DROP TABLE items", MISSED, "ALTER PUBLICATION {} ADD TABLE items"],
        ["ALTER PUBLICATION {} SET (publish = 'insert')", MISSED],
        [
            "ALTER PUBLICATION {} SET (publish = 'insert')",
            MISSED,
            "ALTER PUBLICATION {} SET (publish = 'insert, update, delete, truncate')",
        ],
        ["ALTER PUBLICATION {} SET TABLE items WHERE (id > 1)", MISSED],
        ["DROP PUBLICATION {}", MISSED],
        ["DROP PUBLICATION {}", MISSED, "CREATE PUBLICATION {} FOR TABLE items"],
    ],
    ids=[
        "table-removed",
        "table-put-back",
        "narrowed",
        "narrowed-and-restored",
        "filtered",
        "dropped",
        "made-again",
    ],
)
def test_an_edited_publication_stops_the_pipeline(pipeline, source, steps):
    name = synced(pipeline)
    for step in steps:
        source.execute(step.format(name))
    assert_stops(pipeline, "publication", "missing")


def test_an_edited_publication_stops_a_following_run(pipeline, source):
    name = synced(pipeline)
    process = pipeline.follow()
    source.execute(f"ALTER PUBLICATION {name} DROP TABLE items")
    process.wait(1).assert_says("publication", "items")


def test_a_lost_slot_stops_the_pipeline_and_is_not_made_again(pipeline, source):
    name = synced(pipeline)
    source.execute("SELECT pg_drop_replication_slot(%s)", [name])
    assert_stops(pipeline, "slot", name)
    assert source.slots() == []


def test_a_slot_made_again_under_the_same_name_stops_the_pipeline(pipeline, source):
    name = synced(pipeline)
    source.execute("SELECT pg_drop_replication_slot(%s)", [name])
    source.execute(MISSED)
    source.execute("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", [name])
    assert_stops(pipeline, "slot", name)


def test_an_invalidated_slot_stops_the_pipeline(new_pipeline):
    pipeline = new_pipeline(settings={"max_slot_wal_keep_size": "1MB"})
    name = synced(pipeline)
    pipeline.source.pad_log(50)
    pipeline.source.execute("CHECKPOINT")
    assert pipeline.source.value("SELECT wal_status FROM pg_replication_slots") == "lost"
    assert_stops(pipeline, "slot", name, "invalidated")


def test_an_older_copy_of_the_destination_stops_the_pipeline(pipeline, source, warehouse, tmp_path):
    name = synced(pipeline)
    backup = shutil.copy(warehouse.path, tmp_path / "backup")
    source.execute(MISSED)
    pipeline.sync()
    shutil.copy(backup, warehouse.path)
    assert_stops(pipeline, "slot", name)


def test_another_server_with_a_database_of_the_same_name_is_refused(pipeline, new_server, new_database):
    synced(pipeline)
    other = new_database(new_server(), pipeline.source.name)
    other.execute(TWO_ITEMS)
    assert_stops(Pipeline(pipeline.varve, other, pipeline.warehouse), "not the database")
    assert other.slots() + other.publications() == []
