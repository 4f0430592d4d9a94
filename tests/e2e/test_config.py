"""Flags, pipeline files and `init`: a mistake gets one clear error, shows no password and changes nothing."""

from pathlib import Path

import pytest

from support.pipeline import Pipeline
from support.varve import Varve

ITEMS = "CREATE TABLE items (id int PRIMARY KEY, v text); INSERT INTO items VALUES (1, 'a')"


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("sync URL w.duckdb --mode scd2", "mirror, history, soft-delete, log"),
        ("sync URL w.duckdb --mode log --set mode=history", "mode is given twice"),
        ("sync URL w.duckdb --mode", "--mode"),
        ("sync URL w.duckdb --folow", '"--follow"'),
        ("sync URL w.duckdb --password s3cret", 'unknown flag "--password"'),
        ("sync URL w.duckdb --password=s3cret", 'unknown flag "--password"'),
        ("sync URL w.duckdb --set raeders=2", '"readers"'),
        ("sync URL w.duckdb --set readers", "KEY=VALUE"),
        ("sync URL w.duckdb --follow --load initial", "nothing to follow"),
        ("sync URL w.duckdb URL", "unexpected argument"),
        ("sync URL w.duckdb --follow=URL", "--follow"),
        ("sync w.duckdb URL", "swapped"),
        ("sync URL", "destination is missing"),
        ("sync URL URL", "no connector for a postgres"),
        ("sync URL w.csv", ".duckdb"),
        ("sync URL missing/w.duckdb", "does not exist"),
        ("sync mysql://me:s3cret@127.0.0.1/shop w.duckdb", "no connector for a mysql"),
        ("sync postgres://me:a@s3cret@127.0.0.1/shop w.duckdb", "percent-encoded"),
        ("sync postgres://me:s3cret@[::1/shop w.duckdb", "URL"),
        ("sync missing.yaml", "missing.yaml"),
        ("sync .", "cannot read"),
        ("synk URL w.duckdb", '"sync"'),
        ("URL w.duckdb", "unknown command"),
        ("status URL", "DuckDB file"),
        ("drop URL --name shop", "give its destination"),
    ],
)
def test_a_usage_error_is_one_message_and_changes_nothing(pipeline: Pipeline, arguments: str, phrase: str):
    url = pipeline.url.replace("@", ":s3cret@")
    result = pipeline.varve.run(*arguments.replace("URL", url).split(), code=2)
    result.assert_says(phrase)
    assert result.stderr.startswith("error: ") and result.stderr.count("error: ") == 1
    assert result.stdout == ""
    assert "s3cret" not in result.stderr
    assert list(pipeline.varve.folder.iterdir()) == []
    pipeline.assert_untouched()


def test_a_sync_that_cannot_connect_leaves_nothing(pipeline: Pipeline):
    pipeline.url += "_missing"
    pipeline.sync(code=1).assert_says("_missing")
    assert list(pipeline.varve.folder.iterdir()) == []


def test_help_and_version(varve: Varve):
    assert varve.run("--version").stdout.startswith("varve 0.")
    overview = varve.run("--help").stdout
    for command in ("sync", "check", "status", "sql", "log", "diff", "stop", "drop", "init"):
        assert f"  {command} " in overview
        assert f"varve {command} " in varve.run(command, "--help").stdout
    varve.run(code=2).assert_says("sync")


def test_init_writes_a_file_that_runs_with_any_password(new_pipeline, varve: Varve):
    pipeline = new_pipeline(hba=["host all reader 127.0.0.1/32 scram-sha-256"])
    password = "p@ss/w%rd #1?&:"
    pipeline.source.execute(f"{ITEMS}; CREATE ROLE reader LOGIN SUPERUSER PASSWORD '{password}'")
    varve.run("init", pipeline.source.url_as("reader").replace("@", ":s3cret@"), pipeline.warehouse.path.name)
    text = (varve.folder / "varve.yaml").read_text()
    assert "reader:${PG_PASSWORD}@" in text and "s3cret" not in text

    varve.run("sync", "varve.yaml", code=2).assert_says("varve.yaml:", "PG_PASSWORD is not set")
    varve.run("sync", "varve.yaml", env={"PG_PASSWORD": password}).assert_says("varve drop varve.yaml")
    pipeline.assert_equal("items")
    assert "public.items" in varve.run("status", "varve.yaml").stdout  # Needs no password.


def test_init_never_overwrites(varve: Varve):
    varve.run("init")
    file = varve.folder / "varve.yaml"
    assert "#mode:" in file.read_text()
    file.write_text("mine")
    varve.run("init", code=1).assert_says("already exists")
    assert file.read_text() == "mine"


def test_a_destination_is_relative_to_its_file_and_flags_win(pipeline: Pipeline, varve: Varve):
    pipeline.source.execute(ITEMS)
    folder = varve.folder / "etc"
    folder.mkdir()
    (folder / "shop.yaml").write_text(
        f"\ufeffsource: {pipeline.url}\r\ndestination: ../{pipeline.warehouse.path.name}\r\nMode: Log\r\n"
    )
    varve.run("sync", "etc/shop.yaml", "--mode", "history")
    assert pipeline.table_status()["items"]["mode"] == "history"


def test_ps_does_not_show_the_password(pipeline: Pipeline):
    pipeline.source.execute(ITEMS)
    pipeline.url = pipeline.url.replace("@", ":s3cret@")
    process = pipeline.follow()
    command_line = Path(f"/proc/{process.pid}/cmdline").read_text()
    assert pipeline.source.name in command_line and "s3cret" not in command_line
    assert "s3cret" not in process.stop().output
