"""Teach a robot arm a precise skill in minutes, from its cameras."""

__version__ = "0.1.0"
