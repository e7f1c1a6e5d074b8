"""The `[simulator]` section of a fixture study, and from its expressions to numbers."""
