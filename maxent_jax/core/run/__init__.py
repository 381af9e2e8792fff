"""Running batches of work: compiling, choosing devices, and sharing the work out. NumPy in, NumPy out."""
