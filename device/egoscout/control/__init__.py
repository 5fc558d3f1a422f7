"""What the owner changes in a library: forgetting, and correcting clocks."""
