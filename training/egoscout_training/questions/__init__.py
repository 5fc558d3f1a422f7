"""Where questions come from: benchmarks, libraries and generated days."""
