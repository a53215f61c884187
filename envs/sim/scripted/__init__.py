"""Scripted operators, which play the teleoperator. They read the simulator's true state."""
