"""The tested region."""
