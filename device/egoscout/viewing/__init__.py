"""What a library shows of itself without a search: its state, recordings, words and pictures."""
