"""Calibration: the factors at which a solver matches a measured table."""
