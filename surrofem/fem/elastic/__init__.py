"""Element matrices, their assembly, ordering and factorisation."""
