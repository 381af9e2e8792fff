"""Random effects: offsets to the weights for each speaker or word, integrated out by the Laplace approximation."""
