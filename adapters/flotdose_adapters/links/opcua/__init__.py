"""The OPC UA link, on asyncua."""
