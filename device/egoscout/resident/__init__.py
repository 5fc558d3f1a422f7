"""Letting `scout search` and `scout ask` use the models that a running watcher or page has loaded."""
