"""The socket through which `status`, `lab` and `step-test` reach the running service."""
