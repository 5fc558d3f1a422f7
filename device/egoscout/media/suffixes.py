"""The file names that are taken for recordings."""

VIDEO_SUFFIXES = (
    ".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".ts", ".3gp", ".mpg", ".mpeg", ".wmv",
)  # fmt: skip
AUDIO_SUFFIXES = (".m4a", ".wav", ".mp3", ".aac", ".flac", ".ogg", ".opus", ".amr", ".wma", ".aiff", ".caf", ".mka")
PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".heic", ".heif")
SUBTITLE_SUFFIXES = (".srt", ".vtt")
TIMELINE_SUFFIXES = (".jsonl", ".ndjson")
SUFFIXES = VIDEO_SUFFIXES + AUDIO_SUFFIXES + PHOTO_SUFFIXES + SUBTITLE_SUFFIXES + TIMELINE_SUFFIXES
