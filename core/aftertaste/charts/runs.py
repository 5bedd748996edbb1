"""Training runs."""

from aftertaste.charts.style import MUTED, Column, Figure, axis, dates, figure, line, numbers
from aftertaste.values import DAY


def run_errors(time: Column, mse: Column, flat_mse: Column) -> Figure:
    """Each run's held-out error beside the flat model's on the same ratings. A run may have neither (None)."""
    data = [line("Aftertaste", dates(time), mse), line("Flat model", dates(time), flat_mse, 1)]
    x = axis(type="date")
    if len(time) == 1:  # or the axis would span a millisecond
        x["range"] = dates([time[0] - 2 * DAY, time[0] + 2 * DAY])
    return figure("Held-out error of each run", data, x, axis("Held-out MSE"), height=300)


def new_rating_errors(time: Column, mse: Column, se: Column, expected: Column) -> Figure:
    """The live model's error on each run's new ratings, in its 95% interval, beside its error on held-out ones."""
    found = line("On new ratings", dates(time), mse)
    found["error_y"] = {"array": numbers([1.96 * (each or 0) for each in se]), "color": MUTED, "thickness": 1.5}
    data = [found, line("On held-out ratings", dates(time), expected, 1)]
    return figure("Error on the ratings that arrived between runs", data, axis(type="date"), axis("MSE"), height=300)
