"""The posterior density, and the steps of a Markov chain on it."""
