"""Timestamps."""

from datetime import datetime


def get_timestamp() -> str:
    """Return the local time in ISO 8601, with seconds and the UTC offset."""
    return datetime.now().astimezone().isoformat(timespec="seconds")


def get_user_name() -> str:
    """Return the login name of this process's user, for records of who did what and when."""
    import getpass

    try:
        return getpass.getuser()
    except OSError:
        return "unknown"
