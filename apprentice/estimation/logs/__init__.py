"""What a log alone says of the dynamics: its model, caution in it, and held-out evidence."""
