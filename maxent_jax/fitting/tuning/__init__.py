"""Tune a prior: `space` says what may vary, `criterion` scores it, and `search` finds the best."""
