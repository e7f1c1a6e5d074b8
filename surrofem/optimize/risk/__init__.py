"""The chance that scatter breaks a limit. Points are in standard deviations from the set values."""
