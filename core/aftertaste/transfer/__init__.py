"""Between files and the store."""
