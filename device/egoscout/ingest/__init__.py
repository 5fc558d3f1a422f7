"""From files to a searchable library, in passes that can stop and resume anywhere."""
