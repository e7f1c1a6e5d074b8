"""The stages of the part, and the cutter's positions and nodal loads."""
