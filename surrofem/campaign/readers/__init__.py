"""Fields and curves from the files that solvers write."""
