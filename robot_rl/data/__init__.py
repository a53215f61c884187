"""Episodes on disk, and replay."""
