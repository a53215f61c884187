"""Success from camera features, in PyTorch."""
