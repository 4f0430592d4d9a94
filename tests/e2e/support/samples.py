"""Definitions that many tests start from."""

MODES = ("mirror", "history", "soft-delete", "log")

# The name is one that no message could hold by chance.
ITEMS = "CREATE TABLE items (id int PRIMARY KEY, v text);"
TWO_ITEMS = ITEMS + "INSERT INTO items VALUES (1, 'a'), (2, 'b');"


def many_items(count: int) -> str:
    return ITEMS + f"INSERT INTO items SELECT i, md5(i::text) FROM generate_series(1, {count}) i;"
