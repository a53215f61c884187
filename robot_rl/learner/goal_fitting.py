"""Which episodes teach the keypoint heads, and when."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from robot_rl.agents.goal.labels import (
    fixed_subgoal_poses,
    goal_offsets,
    usual_grips,
    valid_segments,
)
from robot_rl.agents.goal.regressor import Example, fit_head, init_head, position_errors_m
from robot_rl.agents.inputs import FIXED_POSE, Heads, head_view
from robot_rl.agents.networks import Params
from robot_rl.core.episode import Episode
from robot_rl.core.progress import Progress
from robot_rl.settings.schema.agent import KeypointSettings
from robot_rl.settings.schema.root import Settings
from robot_rl.vision.features import FeatureCache

_FIRST_RATE, _REFIT_RATE = 5e-3, 2e-3
_HELD_OUT_EVERY = 5
_LAST_STEPS, _NEAREST_FRAMES = 5, 10
RECENT_SUCCESSES = 100  # Bounds the memory and the time of a refit.


class GoalFitting:
    def __init__(
        self, settings: Settings, cache: FeatureCache, prior: Sequence[Episode] = ()
    ) -> None:
        self._prior = [e for e in prior if e.end == "success"][-RECENT_SUCCESSES:]
        self._task, self._settings, self._cache = settings.task, settings.agent.keypoints, cache
        self._uses_demos = settings.agent.use_demos
        if self._task.layout.gripper_arms:
            own = settings.agent.gripper
            self._settings = replace(self._settings, focus=own.focus, readings=own.readings)

    def first(
        self, demos: Sequence[Episode], rng: np.random.Generator, earlier: Heads
    ) -> tuple[Heads, float]:
        """The heads, and their median error in metres on demonstrations not yet seen."""
        settings, successes = self._settings, [e for e in demos if e.end == "success"]
        usual, held_out = usual_grips(successes), successes[::_HELD_OUT_EVERY]
        fitted = self._examples([e for e in successes if e not in held_out], usual, augmented=True)
        unseen, reused = self._examples(held_out, usual), self._examples(self._prior, usual)
        updates = settings.first_updates if self._uses_demos else 0
        heads: Heads = {}
        for grip in dict.fromkeys(usual):
            examples = fitted[grip] or unseen[grip]
            head = init_head(rng, examples[0].view, settings)
            # Gently, or the keypoints would lose the meaning that the earlier policy relies on.
            head, rate = (earlier[grip], _REFIT_RATE) if grip in earlier else (head, _FIRST_RATE)
            with Progress("keypoints", settings.first_updates) as progress:
                heads[grip] = fit_head(
                    head, examples + reused[grip], updates, rate, rng, progress.update
                )
        for (grip, arm), pose in fixed_subgoal_poses(successes if updates else [], usual).items():
            heads[grip][FIXED_POSE.format(arm=arm)] = pose
        errors_m = [
            position_errors_m(heads[grip], example)
            for grip in heads
            for example in unseen[grip] or fitted[grip]
        ]
        return self.refit(heads, demos, rng), float(np.median(np.concatenate(errors_m)))

    def refit(self, heads: Heads, episodes: Sequence[Episode], rng: np.random.Generator) -> Heads:
        settings, successes = self._settings, [e for e in episodes if e.end == "success"]
        demos = [episode for episode in successes if episode.kind == "demo"]
        online = [episode for episode in successes if episode.kind == "online"][-RECENT_SUCCESSES:]
        if not successes:
            return heads
        usual, heads = usual_grips(demos or online), dict(heads)
        shown = self._examples(demos if self._uses_demos else [], usual, augmented=True)
        found = self._examples([*self._prior, *online], usual)
        for grip in sorted(heads.keys() & set(usual)):
            examples = shown[grip] + [
                e for e in found[grip] if is_credible(heads[grip], e, settings)
            ]
            if examples:
                updates = settings.refit_updates
                heads[grip] = fit_head(heads[grip], examples, updates, _REFIT_RATE, rng)
        return heads

    def _examples(
        self, episodes: Sequence[Episode], usual: tuple[str, ...], augmented: bool = False
    ) -> dict[str, list[Example]]:
        examples: dict[str, list[Example]] = {grip: [] for grip in usual}
        for episode in episodes:
            for features in (
                self._cache.copies(episode) if augmented else [self._cache.get(episode)]
            ):
                view = head_view(self._task, episode.state, episode.tool_poses, features)
                for grip, frames in valid_segments(episode, usual):
                    is_shown = bool(episode.by_operator[frames][-_LAST_STEPS:].any())
                    # The policy works a gripper where the head told it to. To learn from that
                    # would confirm each error, and the key pose would drift.
                    if is_shown or frames.stop > episode.steps:
                        offsets = goal_offsets(episode.tool_poses[frames])
                        examples[grip].append(Example(view.rows(frames), offsets, is_shown))
        return examples


def is_credible(head: Params, example: Example, settings: KeypointSettings) -> bool:
    """After a false success or a lucky grasp, the head disagrees about where the leg ended.

    Where an operator had to finish it, the head is more likely the one that is wrong.
    """
    errors_m = position_errors_m(head, example)[-_NEAREST_FRAMES:]
    return bool(example.ended_by_operator or np.median(errors_m) <= settings.max_disagreement_m)
