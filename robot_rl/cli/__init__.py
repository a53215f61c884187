"""The robot-rl command: parsing, help, completion and printing."""
