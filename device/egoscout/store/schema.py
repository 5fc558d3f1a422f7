"""The file's format. Migrations are only ever appended, so that every released library still opens.

Rows hang on a recording by their offset in seconds, so correcting a camera's clock changes one row.
"""

from sqlite_utils import Database, Migrations

migrations = Migrations("egoscout")

KEYS_PER_PAGE = 1024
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


@migrations(name="0003_versions_and_answers")
def _versions_and_answers(db: Database) -> None:
    add_third_format(db)
    db.execute("DELETE FROM forgotten WHERE subject = ''")


def add_third_format(db: Database, *, in_memory: bool = False) -> None:
    """It only adds tables, so a library of format 2 that cannot be written gets them `in_memory`."""
    table = "CREATE TEMP TABLE" if in_memory else "CREATE TABLE"
    for statement in (
        f"{table} facts (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        # Only for a time-lapse, or a recording that runs through a change of the clocks.
        f"{table} clocks ({_OWNER} PRIMARY KEY, speed REAL NOT NULL, clock_changes TEXT NOT NULL)",
        f"{table} remarks ({_OWNER}, text TEXT NOT NULL, PRIMARY KEY (recording_id, text))",
        # Each path that has ever held a recording, and since when. `files` has only what a path holds now.
        f"{table} places (path TEXT NOT NULL, {_OWNER}, since REAL NOT NULL, PRIMARY KEY (path, recording_id))",
        "CREATE INDEX places_by_recording ON places(recording_id)",
        """INSERT INTO places SELECT path, id, 0 FROM recordings
            UNION SELECT path, recording_id, 0 FROM files WHERE recording_id IS NOT NULL""",
        # What knows a file again once it is edited. It outlives a recording that is forgotten, so `name` is a hash.
        f"""{table} versions (
            fingerprint TEXT PRIMARY KEY, kind TEXT NOT NULL, mark TEXT NOT NULL, is_plain INTEGER NOT NULL,
            name TEXT NOT NULL, start REAL NOT NULL, duration REAL NOT NULL, is_dated INTEGER NOT NULL)""",
        "CREATE INDEX versions_by_mark ON versions(mark)",
        f"{table} lineage ({_OWNER}, fingerprint TEXT NOT NULL, PRIMARY KEY (recording_id, fingerprint))",
        "CREATE INDEX lineage_by_version ON lineage(fingerprint)",
        # Each range of the clock that was forgotten or lifted, and when.
        f"""{table} ranges (
            at REAL NOT NULL, start REAL NOT NULL, end REAL NOT NULL, start_is_local INTEGER NOT NULL,
            end_is_local INTEGER NOT NULL, is_lifted INTEGER NOT NULL, PRIMARY KEY (at, start, end))""",
        "INSERT INTO ranges SELECT 0, start, end, 0, 0, 0 FROM forgotten WHERE subject = ''",
        # Offsets that were never indexed, because they arrived in a range. `origin` is the time of offset 0.
        f"""{table} held_back (
            fingerprint TEXT NOT NULL, start REAL NOT NULL, end REAL NOT NULL, origin REAL NOT NULL,
            utc_offset INTEGER NOT NULL, PRIMARY KEY (fingerprint, start, end, origin))""",
        # Files that were held back whole. A name can tell what a file holds, so `name` is a hash.
        f"""{table} skipped (
            folder TEXT NOT NULL, name TEXT NOT NULL, fingerprint TEXT NOT NULL, PRIMARY KEY (folder, name))""",
        f"""{table} answers (
            number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, asked REAL NOT NULL, utc_offset INTEGER NOT NULL,
            follows TEXT, record TEXT NOT NULL)""",
        # What each answer read. `origin` is where that recording then started.
        f"""{table} traces (
            answer_id TEXT NOT NULL REFERENCES answers(id) ON DELETE CASCADE, recording_id INTEGER NOT NULL,
            origin REAL NOT NULL, start REAL NOT NULL, end REAL NOT NULL)""",
        "CREATE INDEX traces_by_answer ON traces(answer_id)",
        "CREATE INDEX traces_by_recording ON traces(recording_id)",
        "INSERT INTO facts SELECT 'ledger', 'owed' FROM forgotten LIMIT 1",
    ):
        db.execute(statement)


@migrations(name="0004_voices_and_things")
def _voices_and_things(db: Database) -> None:
    add_fourth_format(db)


def add_fourth_format(db: Database, *, in_memory: bool = False) -> None:
    """As the third, it only adds tables."""
    table = "CREATE TEMP TABLE" if in_memory else "CREATE TABLE"
    thing = "thing_id INTEGER NOT NULL REFERENCES things(id) ON DELETE CASCADE"
    box = "box_left REAL NOT NULL, box_top REAL NOT NULL, box_right REAL NOT NULL, box_bottom REAL NOT NULL"
    voice = "voice_id INTEGER NOT NULL REFERENCES voices(id) ON DELETE CASCADE"
    for statement in (
        f"{table} people (id INTEGER PRIMARY KEY, name TEXT NOT NULL, keys TEXT NOT NULL)",
        # The id is the number in a voice's label, so it is never used twice.
        f"""{table} voices (
            id INTEGER PRIMARY KEY AUTOINCREMENT, {_OWNER}, person_id INTEGER REFERENCES people(id),
            state TEXT NOT NULL, assigned_at REAL NOT NULL)""",
        "CREATE INDEX voices_by_recording ON voices(recording_id)",
        "CREATE INDEX voices_by_person ON voices(person_id)",
        f"{table} turns ({voice}, start REAL NOT NULL, end REAL NOT NULL)",
        "CREATE INDEX turns_by_voice ON turns(voice_id, start)",
        f"""{table} voice_samples (
            {voice}, start REAL NOT NULL, end REAL NOT NULL, seconds REAL NOT NULL, model TEXT NOT NULL,
            vector BLOB NOT NULL)""",
        "CREATE INDEX voice_samples_by_voice ON voice_samples(voice_id)",
        # `words` is a JSON list of [start, end, text, confidence], timed from the line's start, or else empty.
        f"""{table} spoken (
            line_id INTEGER PRIMARY KEY REFERENCES lines(id) ON DELETE CASCADE,
            voice_id INTEGER REFERENCES voices(id) ON DELETE SET NULL, words TEXT NOT NULL,
            is_corrected INTEGER NOT NULL)""",
        "CREATE INDEX spoken_by_voice ON spoken(voice_id)",
        # Speech of which no word could be made out.
        f"{table} unclear ({_OWNER}, start REAL NOT NULL, end REAL NOT NULL)",
        "CREATE INDEX unclear_by_time ON unclear(recording_id, start)",
        # A row gives new text, or where `text` is null, the voice.
        f"""{table} corrections (
            id INTEGER PRIMARY KEY, {_OWNER}, start REAL NOT NULL, end REAL NOT NULL, was TEXT NOT NULL, text TEXT,
            voice_id INTEGER REFERENCES voices(id) ON DELETE SET NULL)""",
        "CREATE INDEX corrections_by_voice ON corrections(voice_id)",
        "CREATE INDEX corrections_by_time ON corrections(recording_id, start)",
        # `key` is random, and all that is kept of a forgotten thing. `studied` is the number of frames that the
        # library had when it was last sought from the start, and `is_known` whether it had been found by then.
        f"""{table} things (
            id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, name TEXT NOT NULL,
            plain_name TEXT NOT NULL UNIQUE, studied INTEGER NOT NULL DEFAULT 0,
            is_known INTEGER NOT NULL DEFAULT 0)""",
        # A photo has no recording.
        f"""{table} thing_examples (
            id INTEGER PRIMARY KEY AUTOINCREMENT, {thing}, {_OWNER.replace(" NOT NULL", "")}, at REAL, {box},
            picture BLOB NOT NULL)""",
        "CREATE INDEX thing_examples_by_recording ON thing_examples(recording_id)",
        f"""{table} thing_rejections (
            id INTEGER PRIMARY KEY AUTOINCREMENT, {thing}, {_OWNER}, start REAL NOT NULL, end REAL NOT NULL)""",
        "CREATE INDEX thing_rejections_by_recording ON thing_rejections(recording_id)",
        # One frame's regions, which serve every thing.
        f"""{table} regions (
            {_OWNER}, model TEXT NOT NULL, at REAL NOT NULL, data BLOB NOT NULL,
            PRIMARY KEY (recording_id, model, at))""",
        # Frames that look most like a thing's photo. One that `is_proven` has passed a close look.
        f"""{table} thing_leads (
            {thing}, {_OWNER}, at REAL NOT NULL, promise REAL NOT NULL, is_proven INTEGER NOT NULL,
            PRIMARY KEY (thing_id, recording_id, at))""",
        "CREATE INDEX thing_leads_by_recording ON thing_leads(recording_id)",
        f"""{table} thing_spots (
            {thing}, {_OWNER}, at REAL NOT NULL, {box}, chance REAL NOT NULL,
            PRIMARY KEY (thing_id, recording_id, at))""",
        "CREATE INDEX thing_spots_by_recording ON thing_spots(recording_id)",
        # How far a thing has been sought. `basis` names the model, examples and rejections that it was sought with.
        f"""{table} thing_searches (
            {thing}, {_OWNER}, basis TEXT NOT NULL, done_until REAL NOT NULL, is_stale INTEGER NOT NULL,
            PRIMARY KEY (thing_id, recording_id))""",
        "CREATE INDEX thing_searches_by_recording ON thing_searches(recording_id)",
    ):
        db.execute(statement)


@migrations(name="0005_search_indexes")
def _search_indexes(db: Database) -> None:
    add_fifth_format(db)
    loosen = "REPLACE INTO blocks VALUES (NULL, new.recording_id, new.space, new.block, NULL)"
    drop_page = f"DELETE FROM key_pages WHERE page = {{}}.id / {KEYS_PER_PAGE}"
    for statement in (
        "INSERT INTO blocks SELECT NULL, recording_id, space, block, NULL FROM pooled",
        "CREATE INDEX frame_passes_by_model ON passes(model, recording_id) WHERE name = 'frames'",
        f"CREATE TRIGGER block_added AFTER INSERT ON pooled BEGIN {loosen}; END",
        f"CREATE TRIGGER block_changed AFTER UPDATE OF data ON pooled BEGIN {loosen}; END",
        """CREATE TRIGGER block_removed AFTER DELETE ON pooled BEGIN
            DELETE FROM blocks WHERE (recording_id, space, block) = (old.recording_id, old.space, old.block); END""",
        """CREATE TRIGGER blocks_retimed AFTER UPDATE OF start ON recordings WHEN new.start != old.start BEGIN
            REPLACE INTO blocks SELECT NULL, recording_id, space, block, NULL FROM pooled WHERE recording_id = new.id;
        END""",
        f"CREATE TRIGGER key_page_grown AFTER INSERT ON keys BEGIN {drop_page.format('new')}; END",
        f"CREATE TRIGGER key_page_shrunk AFTER DELETE ON keys BEGIN {drop_page.format('old')}; END",
        f"""CREATE TRIGGER key_page_changed AFTER UPDATE OF recording_id, start, end, kind ON keys BEGIN
            {drop_page.format("old")}; END""",
    ):
        db.execute(statement)


def add_fifth_format(db: Database, *, in_memory: bool = False) -> None:
    """A search is right while these tables are empty. `shards.py` and `key_pages.py` say what they hold."""
    table = "CREATE TEMP TABLE" if in_memory else "CREATE TABLE"
    for statement in (
        # `size` is the number of blocks that it began with.
        f"""{table} shards (
            id INTEGER PRIMARY KEY AUTOINCREMENT, space TEXT NOT NULL, size INTEGER NOT NULL, earliest REAL NOT NULL,
            latest REAL NOT NULL, spread BLOB NOT NULL, summaries BLOB NOT NULL, centres BLOB NOT NULL)""",
        f"""{table} cells (
            shard INTEGER NOT NULL REFERENCES shards(id) ON DELETE CASCADE, level INTEGER NOT NULL,
            cell INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (shard, level, cell))""",
        # One for each row of `pooled`. Codes point at the id, so it is never used twice.
        f"""{table} blocks (
            id INTEGER PRIMARY KEY AUTOINCREMENT, {_OWNER}, space TEXT NOT NULL, block INTEGER NOT NULL,
            shard INTEGER REFERENCES shards(id) ON DELETE SET NULL, UNIQUE (recording_id, space, block))""",
        "CREATE INDEX blocks_by_shard ON blocks(shard, space)",
        f"{table} key_pages (page INTEGER PRIMARY KEY, data BLOB NOT NULL)",
        # A hash of the middle of a recording's file, which a longer file shares if it has only grown.
        # `damaged_at` is the first offset that could not be read.
        f"{table} bodies ({_OWNER} PRIMARY KEY, digest TEXT NOT NULL, damaged_at REAL)",
    ):
        db.execute(statement)


# What a library that cannot be written may lack, and still be read.
ADDED_IN_MEMORY = {
    "0003_versions_and_answers": add_third_format,
    "0004_voices_and_things": add_fourth_format,
    "0005_search_indexes": add_fifth_format,
}
