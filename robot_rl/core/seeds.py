"""Separate random streams from one seed, so that evaluation never meets a training scene."""

import zlib

import numpy as np


def stream(seed: int, purpose: str, *position: int) -> np.random.Generator:
    """`position` says how far the work has come, so that a resumed run does not repeat itself."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), *position])
