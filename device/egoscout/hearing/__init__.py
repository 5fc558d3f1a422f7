"""Who spoke when, and how far their words can be trusted."""
