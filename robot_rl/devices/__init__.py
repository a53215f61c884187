"""Cameras, each in a process of its own, and the operator's input devices."""
