"""Everything that connects the controller to a plant, a file or a person."""
