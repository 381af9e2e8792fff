"""Tableaux as padded arrays, and the linear map from weights to harmonies."""
