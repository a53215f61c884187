"""The simulator's scenes, one for each task."""
