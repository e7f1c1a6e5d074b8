"""Least squares in few solver runs, and the intervals of its answer."""
