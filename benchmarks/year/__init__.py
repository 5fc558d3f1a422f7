"""The steps of scale.py. Each is a program of its own, so that an earlier release can run it."""
