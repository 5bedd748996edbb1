"""Lists: what a user is likely to try next and will enjoy at their level."""
