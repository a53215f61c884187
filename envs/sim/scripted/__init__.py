"""Scripted operators, which stand in for a person. They read the simulator's state."""
