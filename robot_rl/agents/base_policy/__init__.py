"""The base policy: a network that is cloned from image features and state to actions."""
