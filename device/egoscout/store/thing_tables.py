"""The tables of things, as library format 4 has them."""


def thing_tables(table: str, owner: str) -> list[str]:
    """`table` is the words that create one, and `owner` the column that hangs a row on a recording."""
    return []
