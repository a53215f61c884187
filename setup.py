"""Stops a build that would leave half of the package out. Metadata is in pyproject.toml."""

from pathlib import Path

from setuptools import setup

for name in ("configs", "controllers", "envs", "reward_classifiers"):
    if not (Path(__file__).parent / "robot_rl" / name / "__init__.py").is_file():
        raise SystemExit(
            f"robot_rl/{name} must be a symbolic link to ../{name}. "
            "Clone again with: git clone -c core.symlinks=true"
        )

setup()
