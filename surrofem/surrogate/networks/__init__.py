"""Neural and neuro-fuzzy networks."""
