"""Findings in words, for the report and the terminal."""
