"""For `object_relocate`: grasp the cube, lift it over the walls, and let go in the other bin."""

from collections.abc import Iterator

import numpy as np

from robot_rl.core.geometry import Pose
from robot_rl.envs.sim.scenes.bins import CUBE_HALF_M, WALL_M, BinsScene
from robot_rl.envs.sim.scripted.skill import Move, Skill, descend, level, pick, shifted, staged

_CARRY_M = WALL_M + 0.025
_LET_GO_WITHIN_M = 0.012
_GRASPING, _CARRYING, _DONE = range(3)


class BinsSkill(Skill):
    scene: BinsScene

    def move(self) -> Move:
        return self._relocate(self.scene.target())

    def near_miss(self, rng: np.random.Generator) -> Iterator[Move]:
        """Visits the other bin with an empty hand, then puts the cube down in the wrong place."""
        scene = self.scene
        spot = shifted(scene.target(), *rng.uniform(-0.02, 0.02, 2), -CUBE_HALF_M - 0.005)
        for _ in self._lasting(3.0):
            yield Move((descend(scene.tool(), spot, _CARRY_M, 0.02)[0],), (False,))
        if rng.random() < 0.3:
            between = level((scene.source().position_m + scene.target().position_m) / 2, 0)
            wrong = shifted(between, 0, 0, -WALL_M)
        else:
            wrong = shifted(scene.source(), *rng.uniform(-0.025, 0.025, 2))
        yield from self._until(_CARRYING)
        while (move := self._relocate(wrong)).closed[0]:
            yield move
        yield from (Move((None,), (False,)) for _ in self._lasting(1.2))

    def _relocate(self, floor: Pose) -> Move:
        scene, hand, tool = self.scene, self.hands[0], self.scene.tool()
        drop = shifted(level(floor.position_m, 0), 0, 0, -CUBE_HALF_M - 0.004)
        if hand.is_holding:
            aim, to_go_m = descend(tool, drop, _CARRY_M, 0.02)
            is_there = tool.distance_to(drop)[0] < _LET_GO_WITHIN_M
            return staged((aim,), (not is_there,), _CARRYING, to_go_m)
        if scene.is_in_target():
            # Back to the cube, where the cameras see it as they did in the demonstrations.
            aim, _ = descend(tool, shifted(self._grasp(), 0, 0, -0.005), _CARRY_M, 0.02)
            return staged((aim,), (False,), _DONE, 0)
        towards, closed, to_go_m = pick(tool, hand, self._grasp())
        return staged((towards,), (closed,), _GRASPING, to_go_m)

    def _grasp(self) -> Pose:
        """Returns the grasp pose across whichever pair of faces needs the least turn."""
        cube = self.scene.cube()
        edges = cube.rotation.as_matrix().T
        x, y, _ = edges[np.abs(edges[:, 0]).argmax()]
        return level(cube.position_m, float(np.arctan(y / x)))
