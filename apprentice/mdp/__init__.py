"""Models, policies, planning and evaluation. Nothing here knows of the game."""
