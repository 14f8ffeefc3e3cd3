"""The engine for classified streams."""
