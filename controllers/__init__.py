"""Real arms: the safety limits, and arms driven directly, through SERL or through the bridge."""
