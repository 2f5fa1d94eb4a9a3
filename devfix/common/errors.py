"""The one exception that devfix shows as a message and not as a traceback."""


class DevfixError(Exception):
    """Bad usage, bad input, or a failure of devfix itself. The message names the cause."""
