"""Appendix A: an MDP as a matrix with a row for each policy, and the methods that use it."""
