"""The link to an OPC UA server, on asyncua."""
