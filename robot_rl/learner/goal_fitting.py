"""Trains the goal-pose regressor: on the demonstrations first, and then on online successes."""

from collections.abc import Callable, Sequence

import numpy as np

from robot_rl.agents.config import for_robot
from robot_rl.agents.goal import guidance
from robot_rl.agents.goal.encoder import FIXED_POSE, GoalEncoder
from robot_rl.agents.goal.labels import (
    fixed_subgoal_poses,
    goal_offsets,
    usual_gripper_states,
    valid_segments,
)
from robot_rl.agents.goal.regressor import Example, fit_head, init_head, position_errors_m
from robot_rl.agents.gripper import fingers_move
from robot_rl.agents.networks import Params
from robot_rl.agents.replay_buffer import Batch
from robot_rl.core.episode import Episode
from robot_rl.core.progress import Progress
from robot_rl.core.seeds import stream
from robot_rl.core.state_dict import Arrays
from robot_rl.learner.trainer import RECENT_SUCCESSES
from robot_rl.settings.schema.root import Settings
from robot_rl.vision.features import FeatureCache

_FIRST_RATE, _REFIT_RATE = 5e-3, 2e-3
_REFIT_GROWTH = 0.1  # A refit rebuilds the replay buffer, so refits get rarer as that grows.
_HELD_OUT_EVERY = 5
_LAST_STEPS, _NEAREST_FRAMES = 5, 10


class TrainableGoalEncoder(GoalEncoder):
    def __init__(
        self, settings: Settings, cache: FeatureCache, prior: Sequence[Episode], arrays: Arrays
    ) -> None:
        super().__init__(settings.task, arrays)
        self._agent, self._seed, self._cache = settings.agent, settings.seed, cache
        self._config = for_robot(settings)
        self._prior = [e for e in prior if e.end == "success"][-RECENT_SUCCESSES:]

    def fit(self, successes: Callable[[], Sequence[Episode]]) -> None:
        demos, agent, rng = successes(), self._agent, stream(self._seed, "first head")
        usual, held_out = usual_gripper_states(demos), demos[::_HELD_OUT_EVERY]
        fitted = self._examples([e for e in demos if e not in held_out], usual, augmented=True)
        unseen, reused = self._examples(held_out, usual), self._examples(self._prior, usual)
        updates = agent.keypoints.first_updates if agent.use_demos else 0
        config, earlier, self.heads = self._config, self.heads, {}
        for state in dict.fromkeys(usual):
            examples = fitted[state] or unseen[state]
            fresh = init_head(
                rng,
                examples[0].view,
                agent.keypoints.per_camera,
                config.keypoint_readings,
                config.keypoint_focus,
            )
            # A lower rate keeps the keypoints' meaning, on which an earlier policy relies.
            head, rate = (earlier[state], _REFIT_RATE) if state in earlier else (fresh, _FIRST_RATE)
            with Progress("keypoints", agent.keypoints.first_updates) as progress:
                self.heads[state] = fit_head(
                    head, examples + reused[state], updates, rate, rng, progress.update
                )
        for (state, arm), pose in fixed_subgoal_poses(demos if updates else [], usual).items():
            self.heads[state][f"{FIXED_POSE}{arm}"] = pose
        errors_m = [
            position_errors_m(head, example)
            for state, head in self.heads.items()
            for example in unseen[state] or fitted[state]
        ]
        self.error_m = float(np.median(np.concatenate(errors_m)))
        self._fit_further(demos, rng)  # Now with the held-out ones too.

    def refit(self, steps: int, successes: Callable[[], Sequence[Episode]]) -> bool:
        settings, last = self._agent.keypoints, self.fitted_at_steps
        due_at_steps = last + max(settings.refit_every_steps, _REFIT_GROWTH * last)
        if not settings.refit_updates or steps < due_at_steps:
            return False
        self._fit_further(successes(), stream(self._seed, "refit head", steps))
        self.fitted_at_steps = steps
        return True

    def prepare(self, batches: Batch, rng: np.random.Generator) -> Batch:
        """Adds the guidance target: the action of a P-controller towards the predicted goal."""
        if not self._agent.guidance_weight:
            return batches
        offsets, own = self.offsets(batches.observations), self._agent.gripper
        if not self._grippers:
            actions, weights = guidance.towards_goal(offsets), np.ones_like(offsets)
        else:
            waits = fingers_move(batches.observations, self._grippers)[..., None]
            actions = guidance.towards_goal(offsets, own.guidance_gain) * ~waits
            weights = np.where(waits, 1, guidance.guidance_weights(offsets, own.guidance_reach_m))
        return batches._replace(guide_actions=actions, guide_weights=weights)

    def _fit_further(self, successes: Sequence[Episode], rng: np.random.Generator) -> None:
        if not successes:
            return
        settings = self._agent.keypoints
        demos = [episode for episode in successes if episode.kind == "demo"]
        online = [episode for episode in successes if episode.kind == "online"]
        usual = usual_gripper_states(demos or online)
        shown = self._examples(demos if self._agent.use_demos else [], usual, augmented=True)
        found = self._examples([*self._prior, *online], usual)
        for state in sorted(self.heads.keys() & set(usual)):
            head = self.heads[state]
            credible = [
                e for e in found[state] if is_credible(head, e, settings.max_disagreement_m)
            ]
            if examples := shown[state] + credible:
                self.heads[state] = fit_head(
                    head, examples, settings.refit_updates, _REFIT_RATE, rng
                )

    def _examples(
        self, episodes: Sequence[Episode], usual: tuple[str, ...], augmented: bool = False
    ) -> dict[str, list[Example]]:
        examples: dict[str, list[Example]] = {state: [] for state in usual}
        for episode in episodes:
            for features in (
                self._cache.copies(episode) if augmented else [self._cache.get(episode)]
            ):
                view = self.view(episode.state, episode.tool_poses, features)
                for state, frames in valid_segments(episode, usual):
                    by_operator = bool(episode.by_operator[frames][-_LAST_STEPS:].any())
                    # The policy commands its gripper where the regressor told it to. Learning from
                    # that would confirm each error, and the subgoal would drift.
                    if by_operator or frames.stop > episode.steps:
                        offsets = goal_offsets(episode.tool_poses[frames])
                        examples[state].append(Example(view.rows(frames), offsets, by_operator))
        return examples


def is_credible(head: Params, example: Example, max_disagreement_m: float) -> bool:
    """False if the regressor disagrees with where the segment ended, as after a false success.

    If an operator had to finish the segment, the regressor is more likely the one that is wrong.
    """
    errors_m = position_errors_m(head, example)[-_NEAREST_FRAMES:]
    return bool(example.ended_by_operator or np.median(errors_m) <= max_disagreement_m)
