"""Models behind small interfaces. Nothing above this package knows which back end it has."""
