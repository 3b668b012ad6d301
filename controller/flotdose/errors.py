"""Errors that are the user's to fix. The command line prints them without a traceback."""


class InputError(ValueError):
    """The input cannot be used. The message names the place, the cause and the fix."""

    exit_code = 65  # EX_DATAERR


class ConfigError(InputError):
    """The config cannot be used. systemd does not restart the service on this exit code."""

    exit_code = 78  # EX_CONFIG
