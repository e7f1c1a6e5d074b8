"""Outlines, grids, gmsh and mesh files."""
