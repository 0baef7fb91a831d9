"""Robust multi-objective learning: decision rules from a mentor's choices. It knows no MDP."""
