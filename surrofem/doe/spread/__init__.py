"""Plans that spread their runs evenly."""
