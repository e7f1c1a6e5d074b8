"""Solving layouts on a solid: the flexibilities of its pads, and its displacements."""
