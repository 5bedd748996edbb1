"""Training runs."""

from aftertaste.charts.style import Column, Figure, axis, dates, figure, line


def run_errors(time: Column, mse: Column, flat_mse: Column) -> Figure:
    """Each run's held-out error beside the flat model's on the same ratings. A run may have neither (None)."""
    data = [line("Aftertaste", dates(time), mse), line("Flat model", dates(time), flat_mse, 1)]
    return figure("Held-out error of each run", data, axis(type="date"), axis("Held-out MSE"), height=300)
