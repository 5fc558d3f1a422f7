"""All the reading of English that is done in code: what a question asks, and what a line asserts."""
