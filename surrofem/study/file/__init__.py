"""The study file's schema, and its checks."""
