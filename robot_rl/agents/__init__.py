"""The learning algorithm, in JAX."""
