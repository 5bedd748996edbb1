"""How the level model and the shifts are fitted and checked. It all runs in one process."""
