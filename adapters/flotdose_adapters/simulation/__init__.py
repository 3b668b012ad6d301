"""The real service against the mock plant, through real sockets, faster than real time."""
