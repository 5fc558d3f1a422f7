"""`scout things`."""
