"""Solving layouts on a plane part, from tables of whole displacement fields."""
