"""The routes to an optimum, its confirmation, and adaptive rounds."""
