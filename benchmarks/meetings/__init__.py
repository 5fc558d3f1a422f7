"""Measuring speech on excerpts of real meetings, and fitting its weights."""
