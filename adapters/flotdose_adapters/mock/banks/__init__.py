"""Two models of a flotation bank, of different structure, behind one `advance`."""
