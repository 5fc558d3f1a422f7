"""The tables of things, as library format 4 has them."""

_THING = "thing_id INTEGER NOT NULL REFERENCES things(id) ON DELETE CASCADE"
_BOX = "box_left REAL NOT NULL, box_top REAL NOT NULL, box_right REAL NOT NULL, box_bottom REAL NOT NULL"


def thing_tables(table: str, owner: str) -> list[str]:
    """`table` is the words that create one, and `owner` the column that hangs a row on a recording."""
    return [
        # `key` is random, and all that is kept of a forgotten thing. `studied` is the number of frames that the
        # library had when it was last sought from the start, and `is_known` whether it had been found by then.
        f"""{table} things (
            id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, name TEXT NOT NULL,
            plain_name TEXT NOT NULL UNIQUE, studied INTEGER NOT NULL DEFAULT 0,
            is_known INTEGER NOT NULL DEFAULT 0)""",
        # A photo has no recording.
        f"""{table} thing_examples (
            id INTEGER PRIMARY KEY AUTOINCREMENT, {_THING}, {owner.replace(" NOT NULL", "")}, at REAL, {_BOX},
            picture BLOB NOT NULL)""",
        "CREATE INDEX thing_examples_by_recording ON thing_examples(recording_id)",
        f"""{table} thing_rejections (
            id INTEGER PRIMARY KEY AUTOINCREMENT, {_THING}, {owner}, start REAL NOT NULL, end REAL NOT NULL)""",
        "CREATE INDEX thing_rejections_by_recording ON thing_rejections(recording_id)",
        # One frame's regions, which serve every thing.
        f"""{table} regions (
            {owner}, model TEXT NOT NULL, at REAL NOT NULL, data BLOB NOT NULL,
            PRIMARY KEY (recording_id, model, at))""",
        # Frames that look most like a thing's photo. One that `is_proven` has passed a close look.
        f"""{table} thing_leads (
            {_THING}, {owner}, at REAL NOT NULL, promise REAL NOT NULL, is_proven INTEGER NOT NULL,
            PRIMARY KEY (thing_id, recording_id, at))""",
        "CREATE INDEX thing_leads_by_recording ON thing_leads(recording_id)",
        f"""{table} thing_spots (
            {_THING}, {owner}, at REAL NOT NULL, {_BOX}, chance REAL NOT NULL,
            PRIMARY KEY (thing_id, recording_id, at))""",
        "CREATE INDEX thing_spots_by_recording ON thing_spots(recording_id)",
        # How far a thing has been sought. `basis` names the model, examples and rejections that it was sought with.
        f"""{table} thing_searches (
            {_THING}, {owner}, basis TEXT NOT NULL, done_until REAL NOT NULL, is_stale INTEGER NOT NULL,
            PRIMARY KEY (thing_id, recording_id))""",
        "CREATE INDEX thing_searches_by_recording ON thing_searches(recording_id)",
    ]
