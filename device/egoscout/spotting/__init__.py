"""Finding one particular thing in frames."""
