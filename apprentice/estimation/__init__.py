"""What a log says of the expert and of the dynamics, and how surely."""
