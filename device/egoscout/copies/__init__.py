"""What is copied out of a library, or back into it: backups, text and clips."""
