"""Simulated communities whose levels and acquired tastes are known."""
