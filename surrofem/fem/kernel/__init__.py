"""Compiled loops over layouts: balance, and the search for the largest displacement."""
