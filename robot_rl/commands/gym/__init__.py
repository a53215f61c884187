"""`task=gym`: the agent on any Gymnasium environment, in one process."""
