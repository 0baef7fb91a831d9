"""The reward that best explains a log, and how surely."""
