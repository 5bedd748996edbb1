"""The `aftertaste` command."""
