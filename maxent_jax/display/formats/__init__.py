"""One module a format. Each writes a `Page`, and escapes all of its text."""
