"""Drawing a part and its contacts to scale."""
