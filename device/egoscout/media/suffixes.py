"""The file names that are taken for recordings."""

VIDEO_SUFFIXES = (
    ".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".ts", ".3gp", ".mpg", ".mpeg", ".wmv",
    ".3g2", ".qt", ".m2t", ".mod", ".tod", ".vob", ".dv", ".mxf", ".asf", ".flv", ".insv", ".360", ".osv",
)  # fmt: skip
AUDIO_SUFFIXES = (
    ".m4a", ".wav", ".mp3", ".aac", ".flac", ".ogg", ".opus", ".amr", ".wma", ".aiff", ".caf", ".mka",
    ".m4b", ".qta", ".3ga", ".awb", ".mp2", ".oga", ".weba", ".aif", ".aifc", ".bwf", ".rf64", ".w64",
)  # fmt: skip
PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".heic", ".heif", ".jpe", ".jfif", ".mpo", ".hif", ".insp")
SUBTITLE_SUFFIXES = (".srt", ".vtt")
TIMELINE_SUFFIXES = (".jsonl", ".ndjson")
SUFFIXES = VIDEO_SUFFIXES + AUDIO_SUFFIXES + PHOTO_SUFFIXES + SUBTITLE_SUFFIXES + TIMELINE_SUFFIXES
