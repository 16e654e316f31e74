"""The exception type for errors that the user can fix."""


class InputError(Exception):
    """Unusable input. The message names the input, the cause and the next step; any other exception is a bug."""
