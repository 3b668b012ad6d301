"""Errors that are the user's to mend. The command line prints them without a traceback."""


class InputError(ValueError):
    """Input that cannot be used. The message names the place, the cause and the mend."""

    exit_code = 65  # EX_DATAERR


class ConfigError(InputError):
    """A config that cannot be used. systemd does not restart the service on its exit code."""

    exit_code = 78  # EX_CONFIG
