"""Where pads lie, their unit loads, and the margins by which they hold."""
