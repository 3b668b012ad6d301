"""People enter, correct, withdraw and import the lab's results here."""
