"""The audit's situations. Each module lists its own in `SITUATIONS`, and `kit` has their tools."""
