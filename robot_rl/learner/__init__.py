"""The learner process: it stores episodes, trains the agent and publishes weights."""
