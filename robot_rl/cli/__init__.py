"""The robot-rl command, and the step from YAML to typed settings."""
