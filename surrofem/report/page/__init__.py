"""The HTML report: its sections and templates."""
