"""What analyses share: the problem, options, values by name, folds and draws, starts, and uncertainty."""
