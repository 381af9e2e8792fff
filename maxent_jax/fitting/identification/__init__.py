"""What the data leave open: redundant constraints, divergent weights, and the choice among equal optima."""
