"""Stops a build that would leave half of the package out. Metadata is in pyproject.toml."""

from pathlib import Path

from setuptools import setup

# Each link in robot_rl/, its folder, and a file that must show through it.
LINKS = (
    ("configs", "configs", "__init__.py"),
    ("controllers", "controllers", "__init__.py"),
    ("envs", "envs", "__init__.py"),
    ("reward_classifiers", "reward_classifiers", "__init__.py"),
    ("ros_launch", "launch", "fr3.launch.py"),  # An __init__.py there would hide ROS's `launch`.
)

for link, folder, file in LINKS:
    if not (Path(__file__).parent / "robot_rl" / link / file).is_file():
        raise SystemExit(
            f"robot_rl/{link} must be a symbolic link to ../{folder}. "
            "Clone again with: git clone -c core.symlinks=true"
        )

setup()
