"""Fitting and querying a model in a notebook or a script, with no database."""
