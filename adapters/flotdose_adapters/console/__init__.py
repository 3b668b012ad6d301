"""The socket through which `status` and `lab` reach the running service."""
