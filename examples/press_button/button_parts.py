"""Three plugins: a reward, a guide and a backbone. They see only what a real robot would give."""

import cv2
import numpy as np

import robot_rl


class HeldDown:
    """A success is a firm push, at the button's height, for several steps in a row."""

    def __init__(self, force_n: float, lowest_m: float, steps: int) -> None:
        self._force_n, self._lowest_m, self._steps = force_n, lowest_m, steps

    def begin_episode(self) -> None:
        self._held = 0

    def succeeded(self, observation: robot_rl.Observation) -> bool:
        is_pushing = observation.state["force_n"][2] > self._force_n
        is_on_button = observation.tool_pose.position_m[2] > self._lowest_m
        self._held = self._held + 1 if is_pushing and is_on_button else 0
        return self._held >= self._steps


class Descend:
    """Starts an episode by coming down, and leaves the aiming to the policy."""

    def act(self, observation: robot_rl.Observation) -> np.ndarray | None:
        is_high = observation.tool_pose.position_m[2] > 0.115
        return np.array([0, 0, 0.5, 0, 0, 0]) if is_high else None


class ColourTrunk:
    """A backbone of colour features: enough for a red button, and far cheaper than a ResNet."""

    def __init__(self, cells: int) -> None:
        self._size = cells, cells

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        small = [cv2.resize(frame, self._size, interpolation=cv2.INTER_AREA) for frame in frames]
        colours = np.array(small, np.float32) / 255
        purity = np.maximum(0, 2 * colours - np.roll(colours, 1, -1) - np.roll(colours, 2, -1))
        return np.concatenate([colours, purity**2], axis=-1)
