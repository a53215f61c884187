"""The configs of `task=gym`, in place of the robot's."""
