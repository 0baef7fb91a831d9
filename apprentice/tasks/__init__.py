"""Rules over tasks that need planning: models with shared features, and trips on shared roads."""
