"""Where a person is heading."""
