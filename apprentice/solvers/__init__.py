"""Planning, evaluation, soft planning and the occupancy LP, with their kernels."""
