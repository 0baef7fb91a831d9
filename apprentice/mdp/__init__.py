"""What a model and a policy are. Nothing here solves one, or knows of the game."""
