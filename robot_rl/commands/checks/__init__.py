"""The checks that a command makes before anything starts."""
