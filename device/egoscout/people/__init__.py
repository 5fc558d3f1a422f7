"""The owner's work on speech: naming voices, and reading and correcting what was said."""
