"""What a command checks before anything starts."""
