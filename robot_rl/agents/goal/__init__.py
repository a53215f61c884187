"""The goal-pose regressor, its labels, and what the agent derives from its predictions."""
