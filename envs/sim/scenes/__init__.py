"""The twin's worlds, one for each task."""
