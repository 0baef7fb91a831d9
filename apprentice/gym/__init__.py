"""Gymnasium environments to models and back: tables, rollouts, exploration and checks."""
