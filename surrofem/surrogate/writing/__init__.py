"""Models as equations and as source code."""
