"""The model and the reports that analyses return, and saving and loading them."""
