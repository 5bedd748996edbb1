"""How the default model is fitted, and what one run does."""
