"""Training runs."""

from aftertaste.charts.style import Column, Figure, axis, dates, figure, line
from aftertaste.values import DAY


def run_errors(time: Column, mse: Column, flat_mse: Column) -> Figure:
    """Each run's held-out error beside the flat model's on the same ratings. A run may have neither (None)."""
    data = [line("Aftertaste", dates(time), mse), line("Flat model", dates(time), flat_mse, 1)]
    x = axis(type="date")
    if len(time) == 1:  # or the axis would span a millisecond
        x["range"] = dates([time[0] - 2 * DAY, time[0] + 2 * DAY])
    return figure("Held-out error of each run", data, x, axis("Held-out MSE"), height=300)
