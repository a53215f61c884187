"""The link between actor and learner."""
