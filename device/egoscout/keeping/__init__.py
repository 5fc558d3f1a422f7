"""The owner's control over a library: forgetting, correcting clocks, and getting things out."""
