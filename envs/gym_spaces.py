"""An environment's observations as named fields and RGB frames, and its action's bounds."""

import functools
import itertools
import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import cv2
import gymnasium
import numpy as np
from gymnasium import spaces

from robot_rl.core.episode import Observation
from robot_rl.core.errors import InputError

Named = dict[str, np.ndarray]
_MIN_SIDE_PX, _MAX_FRAMES = 16, 8


class Leaf(NamedTuple):
    path: list[str | int]
    kind: Literal["numbers", "choice", "image"]
    shape: list[int]
    base: float = 0  # A choice's first value, or an image's white.

    @property
    def name(self) -> str:
        return "/".join(map(str, self.path)) or ("image" if self.kind == "image" else "state")


@dataclass(frozen=True)
class Spaces:
    """Every field is JSON, so that an exported policy needs no environment."""

    leaves: list[Leaf]
    action_low: list
    action_high: list
    image_size_px: int
    reads_all_channels: bool = False  # Stored policies that lack this read the first one or three.

    @classmethod
    def of(cls, env: gymnasium.Env, image_size_px: int) -> "Spaces":
        box = env.action_space
        if not (isinstance(box, spaces.Box) and box.low.dtype.kind == "f" and box.is_bounded()):
            raise InputError(f"task=gym needs a bounded Box of actions, and this has {box}.")
        leaves = list(_leaves(env.observation_space, []))
        return cls(leaves, box.low.tolist(), box.high.tolist(), image_size_px, True)

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> "Spaces":
        return replace(cls(**tree), leaves=[Leaf(*leaf) for leaf in tree["leaves"]])

    @property
    def action_size(self) -> int:
        return np.size(self.action_low)

    @property
    def field_sizes(self) -> dict[str, int]:
        return {leaf.name: math.prod(leaf.shape) for leaf in self.leaves if leaf.kind != "image"}

    @functools.cached_property
    def cameras(self) -> list[str]:
        images = [leaf for leaf in self.leaves if leaf.kind == "image"]
        return [name for leaf in images for name in self._frames(leaf, np.zeros(leaf.shape))]

    def read(self, observation: Any) -> Observation:
        state: Named = {}
        images: Named = {}
        for leaf in self.leaves:
            try:
                value = np.asarray(functools.reduce(operator.getitem, leaf.path, observation))
                if leaf.kind == "choice":
                    value = np.arange(leaf.shape[0]) == value - leaf.base
                value = value.reshape(leaf.shape)
            except (LookupError, TypeError, ValueError):
                raise InputError(f"the observation lacks {leaf.name} of {leaf.shape}.") from None
            if leaf.kind == "image":
                images |= self._frames(leaf, value)
            else:
                state[leaf.name] = value.ravel().astype(np.float32)
        return Observation(images, {}, state, ())

    def to_env(self, action: np.ndarray) -> np.ndarray:
        """Scales an action within ±1 to the environment's bounds."""
        low, high = np.array(self.action_low, "f4"), np.array(self.action_high, "f4")
        fraction = (action.reshape(np.shape(low)).astype(np.float32) + 1) / 2
        return np.clip(low + fraction * (high - low), low, high)

    def random_action(self, rng: np.random.Generator) -> np.ndarray:
        return self.to_env(rng.uniform(-1, 1, self.action_size))

    def from_env(self, actions: np.ndarray) -> np.ndarray:
        low, high = np.ravel(self.action_low), np.ravel(self.action_high)
        return np.clip(2 * (actions - low) / np.maximum(high - low, 1e-9) - 1, -1, 1)

    def sized(self, frame: np.ndarray) -> np.ndarray:
        return cv2.resize(frame, (self.image_size_px,) * 2, interpolation=cv2.INTER_AREA)

    def _frames(self, leaf: Leaf, pixels: np.ndarray) -> Named:
        """RGB frames from an image that is grey or colour, channels first or last, or a stack."""
        pixels = np.clip(np.round(pixels * (255 / leaf.base)), 0, 255).astype(np.uint8)
        if pixels.shape[-1] >= _MIN_SIDE_PX:
            has_channels = pixels.ndim > 2 and pixels.shape[-3] in (1, 3)
            pixels = np.moveaxis(pixels, -3, -1) if has_channels else pixels[..., None]
        stack, frames = pixels.reshape(-1, *pixels.shape[-3:]), {}
        groups = _channel_groups(stack.shape[-1])[: None if self.reads_all_channels else 1]
        for (index, frame), group in itertools.product(enumerate(stack), groups):
            name = f"{leaf.name}/{index}" if len(stack) > 1 else leaf.name
            name += f"/from_channel_{group[0]}" if group[0] else ""
            frames[name] = self.sized(frame[..., group])
        return frames


def _channel_groups(count: int) -> list[list[int]]:
    """Every three channels make an RGB frame. Each that is left over makes a grey one."""
    whole = count - count % 3
    return [[i, i + 1, i + 2] for i in range(0, whole, 3)] + [[i] * 3 for i in range(whole, count)]


def _leaves(space: spaces.Space, path: list[str | int]) -> Iterator[Leaf]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _leaves(inner, [*path, key])
    elif isinstance(space, spaces.Discrete):
        yield Leaf(path, "choice", [int(space.n)], int(space.start))
    elif isinstance(space, spaces.Box) and _is_image(space):
        yield Leaf(path, "image", list(space.shape), float(space.high.max()))
    elif isinstance(space, spaces.Box | spaces.MultiBinary | spaces.MultiDiscrete):
        yield Leaf(path, "numbers", list(space.shape))
    else:
        raise InputError(f"task=gym cannot read an observation of {space}. Use a Box or a Dict.")


def _is_image(box: spaces.Box) -> bool:
    sides = [side for side in box.shape if side >= _MIN_SIDE_PX]
    is_picture = len(sides) == 2 and math.prod(box.shape) <= 3 * _MAX_FRAMES * math.prod(sides)
    return is_picture and box.low.min() == 0 and box.high.max() in (1, 255)
