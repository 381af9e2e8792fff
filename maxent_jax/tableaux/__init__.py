"""Checked tableaux, and their compilation to padded arrays."""
