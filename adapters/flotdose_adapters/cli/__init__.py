"""One file a command. The only place that wires the adapters to the controller."""
