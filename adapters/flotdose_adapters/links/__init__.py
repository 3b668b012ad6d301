"""What every protocol adapter shares. A new protocol extends `LinkConfig` and `BaseLink`."""
