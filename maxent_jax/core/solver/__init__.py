"""One fit, as a pure JAX function: Newton's method within bounds, and what is built on it."""
