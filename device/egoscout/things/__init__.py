"""The owner's things: registering them, and where they were last seen."""
