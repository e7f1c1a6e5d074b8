"""Plans, campaigns and measured tables."""
