"""What a worker holds in memory, and how it follows the database."""
