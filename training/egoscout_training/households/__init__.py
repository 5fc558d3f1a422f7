"""Invented wearers, with the traps of real life and questions on them, so that training needs no outside data."""
