"""The idea in one picture: items whose ratings move apart as people gain experience."""

from aftertaste.charts.style import SERIES, Column, Figure, axis, band, figure, level_axis, line


def contrast(names: Column, mean: Column, low: Column, high: Column) -> Figure:
    """The average person's rating by level, in its 95% interval. Each argument has one row for each item."""
    levels = list(range(1, len(mean[0]) + 1))
    data = [trace for n in range(len(names)) for trace in band(levels, low[n], high[n], SERIES[n])]
    data += [line(name, levels, mean[n], n) for n, name in enumerate(names)]
    x = level_axis(len(levels), "Level, from beginner to expert")
    label = "Predicted rating by level of items that shift with experience"
    return figure(label, data, x, axis("Predicted rating"), height=300, dragmode=False)
