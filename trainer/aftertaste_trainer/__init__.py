"""The nightly run, its schedule, evaluation and analyses."""
