"""Episodes, their files, and the estimate of the expert."""
