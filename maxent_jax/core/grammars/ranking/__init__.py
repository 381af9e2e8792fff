"""The parts of Stochastic OT: the sets of candidates that can survive a ranking, and the integrals over them."""
