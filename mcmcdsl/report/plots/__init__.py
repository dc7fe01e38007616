"""Matplotlib figures of a run. `Fit.plot` and the HTML page draw them with the same functions."""
