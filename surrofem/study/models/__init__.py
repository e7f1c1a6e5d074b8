"""Training data, fitting, trials, validation and explanation."""
