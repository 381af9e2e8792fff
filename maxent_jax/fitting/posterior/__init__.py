"""Draws from a posterior: whether there is one, where chains begin, and what follows from their draws."""
