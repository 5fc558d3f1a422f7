"""Finding moments by words, meaning, appearance and time."""
