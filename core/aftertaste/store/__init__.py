"""All SQL: ratings, items, snapshots, runs and keys."""
