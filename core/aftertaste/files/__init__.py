"""Users' files in, clean columns out."""
