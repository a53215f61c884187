"""The actor process: it runs the policy on the robot, and uploads episodes to the learner."""
