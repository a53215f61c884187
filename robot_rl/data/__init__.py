"""What a run stores: episodes, labels, models, checkpoints and metrics."""
