"""Reading recordings. Originals are only ever opened for reading."""
