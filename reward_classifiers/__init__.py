"""The reward classifier, which detects success in camera features, and the task's reward."""
