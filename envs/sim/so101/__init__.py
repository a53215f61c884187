"""A simulated SO-101 and its leader, as a LeRobot plugin."""
