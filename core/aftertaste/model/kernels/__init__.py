"""Shared mathematics: compiled kernels that know only arrays."""
