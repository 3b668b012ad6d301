"""A simulated flotation plant. The controller knows nothing of its equations."""
