"""What goes into a model: ratings, their scale, and what the catalogue says of items."""
