"""A change of shape stops the pipeline before any row of the new shape lands. Upkeep does not."""

import pytest

from support.samples import TWO_ITEMS

# Each change, and what the message must name besides the table.
CHANGES = {
    "add": ("ALTER TABLE items ADD colour int DEFAULT 7", "colour"),
    "drop": ("ALTER TABLE items DROP weight", "weight"),
    "rename": ("ALTER TABLE items RENAME weight TO mass", "weight"),
    "swap-names": (
        "ALTER TABLE items RENAME weight TO x; ALTER TABLE items RENAME height TO weight;"
        "ALTER TABLE items RENAME x TO height",
        "weight",
    ),
    "retype": ("ALTER TABLE items ALTER weight TYPE bigint", "weight"),
    "drop-and-add-again": ("ALTER TABLE items DROP height; ALTER TABLE items ADD height int", "height"),
    "rewrite-with-using": ("ALTER TABLE items ALTER weight TYPE int USING weight * 100", "rewrit"),
    "rewrite-then-upkeep": (
        "ALTER TABLE items ALTER weight TYPE int USING 0; COMMIT;"
        "ALTER TABLE items ALTER weight SET DEFAULT 0; COMMIT; VACUUM FULL items",
        "rewrit",
    ),
    "rename-table": ("ALTER TABLE items RENAME TO goods; CREATE VIEW items AS TABLE goods", "renamed"),
    "swap-table": (
        "CREATE TABLE fresh (LIKE items INCLUDING ALL); DROP TABLE items; ALTER TABLE fresh RENAME TO items",
        "replaced",
    ),
    "change-identity": ("ALTER TABLE items REPLICA IDENTITY NOTHING", "identity"),
    "change-key": ("ALTER TABLE items DROP CONSTRAINT items_pkey, ADD PRIMARY KEY (v)", "key"),
}
WRITE = "INSERT INTO items (id, v) VALUES (3, 'c')"


@pytest.fixture(autouse=True)
def _items(source):
    source.execute(TWO_ITEMS + "ALTER TABLE items ADD weight int DEFAULT 1, ADD height int DEFAULT 2")


@pytest.mark.parametrize("write", [WRITE, "SELECT"], ids=["then-a-write", "with-no-write"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_schema_change_stops_every_later_run(pipeline, source, warehouse, change, write):
    script, phrase = CHANGES[change]
    pipeline.sync("--mode", "history")
    stored = warehouse.rows("FROM items ORDER BY id")
    for transaction in (*script.split("COMMIT;"), write):
        source.execute(transaction)
    for _ in range(2):
        pipeline.sync(code=1).assert_says("items", phrase)
    assert warehouse.rows("FROM items ORDER BY id") == stored


def test_a_dropped_table_stops_the_pipeline_until_it_is_excluded_and_its_history_stays(
    pipeline, source, warehouse
):
    source.execute("CREATE TABLE tags (id int PRIMARY KEY)")
    pipeline.sync("--mode", "history")
    source.execute("DROP TABLE items; INSERT INTO tags VALUES (1)")
    pipeline.sync(code=1).assert_says("items", "dropped")
    pipeline.sync("--exclude", "items", "--yes")
    pipeline.assert_equal("tags", "tags_current")
    assert warehouse.column("SELECT v FROM items ORDER BY id") == ["a", "b"]


def test_a_shape_that_came_and_went_between_runs_is_still_noticed(pipeline, source, warehouse):
    pipeline.sync()
    source.execute("ALTER TABLE items RENAME v TO w")
    source.execute("INSERT INTO items (id, w) VALUES (3, 'c')")
    source.execute("ALTER TABLE items RENAME w TO v")
    pipeline.sync(code=1).assert_says("items")
    assert warehouse.value("SELECT count(*) FROM items") == 2


@pytest.mark.parametrize(
    ("change", "write"),
    [("add", WRITE), ("drop-and-add-again", WRITE), ("rewrite-with-using", WRITE), ("swap-table", "SELECT")],
    ids=["add", "drop-and-add-again", "rewrite-with-using", "swap-table-with-no-write"],
)
def test_a_schema_change_stops_a_following_run(pipeline, source, warehouse, change, write):
    script, phrase = CHANGES[change]
    process = pipeline.follow()
    source.execute(script)
    source.execute(write)
    process.wait(1).assert_says("items", phrase)
    assert warehouse.value("SELECT count(*) FROM items") == 2


def test_a_renamed_enum_label_stops_the_pipeline_and_a_new_one_does_not(pipeline, source):
    source.execute("""
        CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE people (id int PRIMARY KEY, mood mood);
        INSERT INTO people VALUES (1, 'calm')""")
    pipeline.sync()
    source.execute("ALTER TYPE mood ADD VALUE 'glad'")
    source.execute("INSERT INTO people VALUES (2, 'glad')")
    pipeline.sync()
    pipeline.assert_equal("people")
    source.execute("ALTER TYPE mood RENAME VALUE 'calm' TO 'serene'")
    pipeline.sync(code=1).assert_says("people", "calm")


@pytest.mark.parametrize(
    "upkeep",
    [
        ["VACUUM FULL items"],
        ["CLUSTER items USING items_pkey", "REINDEX TABLE CONCURRENTLY items", "ANALYZE items"],
        [
            "CREATE INDEX ON items (v)",
            "COMMENT ON TABLE items IS 'for sale'",
            "GRANT SELECT ON items TO PUBLIC",
        ],
        ["ALTER TABLE items ALTER v SET DEFAULT 'x', ALTER weight SET NOT NULL, ADD CHECK (id > 0)"],
        ["ALTER TABLE items ALTER weight SET DEFAULT 5", "VACUUM FULL items"],
    ],
    ids=["vacuum-full", "cluster", "index", "set-default", "set-default-then-vacuum-full"],
)
def test_upkeep_that_changes_no_value_does_not_stop_the_pipeline(pipeline, source, warehouse, upkeep):
    pipeline.sync("--mode", "history")
    for statement in (*upkeep, WRITE):
        source.execute(statement)
    for _ in range(2):
        pipeline.sync()
    pipeline.assert_equal("items", "items_current")
    assert warehouse.value("SELECT count(*) FROM items") == 3


@pytest.mark.parametrize("flags", [(), ("--follow",)], ids=["one-run", "following"])
@pytest.mark.parametrize("change", ["add", "drop", "rename", "retype"])
def test_every_transaction_before_the_first_write_in_a_new_shape_lands(
    pipeline, source, warehouse, change, flags
):
    source.execute("CREATE TABLE tags (id int PRIMARY KEY)")
    pipeline.sync("--mode", "history")
    before = source.commit("UPDATE items SET v = 'z' WHERE id = 1; INSERT INTO tags VALUES (1)")
    source.execute(CHANGES[change][0])
    between = source.commit("INSERT INTO tags VALUES (2)")
    source.execute(f"INSERT INTO tags VALUES (3); {WRITE}")
    source.execute("INSERT INTO tags VALUES (4)")
    pipeline.sync(*flags, code=1).assert_says("items", "schema change")
    assert warehouse.versions("items")[2:] == [(1, "z", before, None)]
    assert warehouse.versions("tags", "id") == [(1, before, None), (2, between, None)]


@pytest.mark.parametrize("change", ["DROP TABLE items", "ALTER TABLE items RENAME TO goods"])
def test_the_last_changes_to_a_table_that_is_gone_land(pipeline, source, warehouse, change):
    pipeline.sync("--mode", "history", "--table", "items")
    time = source.commit("UPDATE items SET v = 'z' WHERE id = 1")
    source.execute(change)
    pipeline.sync(code=1).assert_says("items", "dropped or renamed")
    assert warehouse.versions("items")[2:] == [(1, "z", time, None)]


@pytest.mark.parametrize(
    "change",
    ["DROP TABLE items", "ALTER TABLE items ALTER weight TYPE bigint USING weight * 100"],
    ids=["drop", "retype"],
)
def test_as_of_an_instant_after_a_schema_change_does_not_pass_old_rows_off_as_true(pipeline, source, change):
    source.execute("CREATE TABLE tags (id int PRIMARY KEY)")
    pipeline.sync("--mode", "history")
    source.execute(change)
    after = source.commit("INSERT INTO tags VALUES (1)")
    pipeline.sync(code=1)
    result = pipeline.varve.run("sql", pipeline.warehouse, "FROM items", "--as-of", after, code=None)
    caveats = [line for line in result.stderr.splitlines() if not line.startswith("As of")]
    assert caveats, f"neither refused nor qualified: {result}"


def test_nothing_lands_after_a_change_that_the_log_does_not_show(pipeline, source, warehouse):
    source.execute("CREATE TABLE tags (id int PRIMARY KEY)")
    pipeline.sync()
    source.execute(CHANGES["rewrite-with-using"][0])
    source.execute("INSERT INTO tags VALUES (1)")
    pipeline.sync(code=1).assert_says("items")
    assert warehouse.rows("FROM tags") == []


def test_a_table_is_loaded_afresh_once_its_copy_is_moved_aside_and_yes_is_given(pipeline, source, warehouse):
    source.execute("CREATE TABLE tags (id int PRIMARY KEY)")
    pipeline.sync("--mode", "history")
    source.execute(CHANGES["add"][0])
    time = source.commit(f"{WRITE}; INSERT INTO tags VALUES (1)")
    pipeline.sync(code=1).assert_says("items_current", "--yes")

    warehouse.execute("DROP VIEW items_current; ALTER TABLE items RENAME TO items_old")
    pipeline.sync(code=1).assert_says("items", "gone", "--yes")
    assert "items" not in warehouse.tables()
    pipeline.sync("--yes")
    source.execute("UPDATE items SET colour = 8 WHERE id = 1")
    pipeline.sync()
    pipeline.assert_equal("items", "items_current")
    assert warehouse.versions("tags", "id") == [(1, time, None)]
    assert warehouse.column("SELECT v FROM items_old ORDER BY id") == ["a", "b"]


def test_a_pipeline_file_that_names_a_dropped_table_goes_on_once_it_is_excluded(pipeline, source):
    source.execute("CREATE TABLE tags (id int PRIMARY KEY)")
    pipeline.use_file(tables=["items", "tags"])
    pipeline.sync()
    source.execute("DROP TABLE items")
    pipeline.sync(code=1).assert_says("items", "dropped")
    for key, flags in enumerate([("--exclude", "items", "--yes"), (), ()]):
        source.execute(f"INSERT INTO tags VALUES ({key})")
        pipeline.sync(*flags)
        pipeline.assert_equal("tags")
