"""The file's format. Migrations are only ever appended, so that every released library still opens.

Rows hang on a recording by their offset in seconds, so correcting a camera's clock changes one row.
"""

from sqlite_utils import Database, Migrations

migrations = Migrations("egoscout")

_OWNER = "recording_id INTEGER NOT NULL REFERENCES recordings(id) ON DELETE CASCADE"


@migrations(name="0001_first_format")
def _first_format(db: Database) -> None:
    for statement in (
        """CREATE TABLE recordings (
            id INTEGER PRIMARY KEY AUTOINCREMENT, fingerprint TEXT NOT NULL UNIQUE, path TEXT NOT NULL,
            kind TEXT NOT NULL, start REAL NOT NULL, duration REAL NOT NULL, utc_offset INTEGER NOT NULL,
            time_source TEXT NOT NULL, has_sound INTEGER NOT NULL)""",
        "CREATE INDEX recordings_by_time ON recordings(start)",
        # Every path seen. A copy points at the same recording; a file set aside has a problem instead.
        """CREATE TABLE files (
            path TEXT PRIMARY KEY, size INTEGER NOT NULL, modified_ns INTEGER NOT NULL,
            recording_id INTEGER REFERENCES recordings(id) ON DELETE CASCADE, problem TEXT)""",
        "CREATE INDEX files_by_recording ON files(recording_id)",
        f"""CREATE TABLE passes (
            {_OWNER}, name TEXT NOT NULL, is_first INTEGER NOT NULL, model TEXT NOT NULL, options TEXT NOT NULL,
            done_until REAL NOT NULL DEFAULT 0, finished INTEGER NOT NULL DEFAULT 0,
            PRIMARY KEY (recording_id, name))""",
        f"""CREATE TABLE thumbnails (
            {_OWNER}, start REAL NOT NULL, image BLOB NOT NULL, PRIMARY KEY (recording_id, start))""",
        # `model` is null for text that came with the source.
        f"""CREATE TABLE lines (
            id INTEGER PRIMARY KEY, {_OWNER}, start REAL NOT NULL, end REAL NOT NULL, kind TEXT NOT NULL,
            text TEXT NOT NULL, speaker TEXT, model TEXT)""",
        "CREATE INDEX lines_by_time ON lines(recording_id, start)",
        # A few seconds of one kind of line: the unit of text search. `model` is the embedder that has read it.
        f"""CREATE TABLE keys (
            id INTEGER PRIMARY KEY, {_OWNER}, start REAL NOT NULL, end REAL NOT NULL, kind TEXT NOT NULL,
            text TEXT NOT NULL, model TEXT)""",
        "CREATE INDEX keys_by_time ON keys(recording_id, start)",
        """CREATE VIRTUAL TABLE keys_fts USING fts5(
            text, content=keys, content_rowid=id, tokenize='porter unicode61 remove_diacritics 2')""",
        """CREATE TRIGGER keys_added AFTER INSERT ON keys BEGIN
            INSERT INTO keys_fts(rowid, text) VALUES (new.id, new.text); END""",
        """CREATE TRIGGER keys_removed AFTER DELETE ON keys BEGIN
            INSERT INTO keys_fts(keys_fts, rowid, text) VALUES ('delete', old.id, old.text); END""",
        # `space` names the model. A vectors row packs one 30 s slot; a pooled row, the means of twenty slots.
        f"""CREATE TABLE vectors (
            {_OWNER}, space TEXT NOT NULL, slot INTEGER NOT NULL, data BLOB NOT NULL,
            PRIMARY KEY (recording_id, space, slot))""",
        f"""CREATE TABLE pooled (
            {_OWNER}, space TEXT NOT NULL, block INTEGER NOT NULL, data BLOB NOT NULL,
            PRIMARY KEY (recording_id, space, block))""",
    ):
        db.execute(statement)


@migrations(name="0002_clocks_and_forgetting")
def _clocks_and_forgetting(db: Database) -> None:
    for statement in (
        "ALTER TABLE recordings ADD camera TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE recordings ADD size INTEGER NOT NULL DEFAULT 0",
        # The seconds that the owner has added to the camera's clock. `start` includes them.
        "ALTER TABLE recordings ADD correction REAL NOT NULL DEFAULT 0",
        # The video or audio whose clock a subtitle file follows.
        "ALTER TABLE recordings ADD follows INTEGER REFERENCES recordings(id) ON DELETE SET NULL",
        "UPDATE recordings SET size = coalesce((SELECT max(size) FROM files WHERE recording_id = recordings.id), 0)",
        """UPDATE recordings SET follows = (
            SELECT min(id) FROM recordings owner WHERE owner.start = recordings.start AND kind IN ('video', 'audio')
        ) WHERE kind = 'subtitles'""",
        "CREATE INDEX recordings_by_length ON recordings(duration)",
        "CREATE INDEX recordings_by_owner ON recordings(follows) WHERE follows IS NOT NULL",
        "CREATE INDEX recordings_by_source ON recordings(time_source)",
        "CREATE INDEX passes_waiting ON passes(name, recording_id) WHERE NOT finished",
        "CREATE INDEX keys_waiting ON keys(recording_id) WHERE model IS NULL",
        # `subject` is empty for a range of the clock, a fingerprint for offsets in that content, or a path's hash.
        """CREATE TABLE forgotten (
            subject TEXT NOT NULL, start REAL NOT NULL, end REAL NOT NULL, PRIMARY KEY (subject, start, end))""",
        "CREATE TABLE chores (name TEXT PRIMARY KEY)",
        "CREATE TABLE pace (name TEXT PRIMARY KEY, worked REAL NOT NULL, covered REAL NOT NULL)",
    ):
        db.execute(statement)
