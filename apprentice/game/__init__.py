"""The zero-sum game between a mixture of rows and a weighting of columns. It knows no MDP."""
