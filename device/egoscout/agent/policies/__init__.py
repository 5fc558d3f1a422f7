"""What decides the next tool call: code, or a language model."""
