"""Classes and stages of progression for event sequences that have no ratings."""
