"""Answers about layouts: finished surface, stress, least clamp forces, scatter and numerical error."""
