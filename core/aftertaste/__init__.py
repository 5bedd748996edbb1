"""Recommendations for things that are an acquired taste."""
