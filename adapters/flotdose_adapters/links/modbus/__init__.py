"""The Modbus TCP client."""
