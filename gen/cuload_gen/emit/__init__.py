"""One module for each output. Its `emit(api)` returns the text of each file, by relative path."""
