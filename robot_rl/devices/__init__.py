"""Cameras, each in a process of its own."""
