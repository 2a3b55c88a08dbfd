"""The one exception that a user is shown as a sentence instead of a traceback."""


class InputError(Exception):
    """Bad input. The message names the file, the place in it and the cause."""
