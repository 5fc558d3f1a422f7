"""`scout people` and `scout transcript`."""
