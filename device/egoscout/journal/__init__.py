"""Days to look back on: their chapters and summaries."""
