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
from robot_rl.core.actions import MOTION_SIZE
from robot_rl.core.episode import Episode
from robot_rl.core.progress import Progress
from robot_rl.core.seeds import stream
from robot_rl.core.state_dict import Arrays
from robot_rl.learner.held_out import split
from robot_rl.learner.trainer import RECENT_SUCCESSES, EpisodeSource
from robot_rl.settings.schema.root import Settings

_FIRST_RATE, _REFIT_RATE = 5e-3, 2e-3
_REFIT_GROWTH = 0.1  # A refit rebuilds the replay buffer, so refits get rarer as that grows.
_TRIAL_FRACTION = 0.4
_LAST_STEPS, _NEAREST_FRAMES = 5, 10


class TrainableGoalEncoder(GoalEncoder):
    def __init__(
        self, settings: Settings, source: EpisodeSource, prior: Sequence[Episode], arrays: Arrays
    ) -> None:
        # As an input to a base policy, it is the same with a gripper and without.
        self._is_input = settings.agent.vision == "cloned"
        super().__init__(settings.task, arrays, reads_places=self._is_input)
        self._agent, self._seed, self._source = settings.agent, settings.seed, source
        self._config = for_robot(settings)
        self._prior = [e for e in prior if e.end == "success"][-RECENT_SUCCESSES:]

    def fit(self, successes: Callable[[], Sequence[Episode]]) -> None:
        demos, rng = successes(), stream(self._seed, "first head")
        self.fit_without_held_out(demos, rng)
        usual = usual_gripper_states(demos)
        fixed = fixed_subgoal_poses(demos if self._agent.use_demos else [], usual)
        for (state, arm), pose in fixed.items():
            self.heads[state][f"{FIXED_POSE}{arm}"] = pose
        self.fit_further(demos, rng)

    def fit_without_held_out(self, demos: Sequence[Episode], rng: np.random.Generator) -> float:
        """Sets `error_m`, and returns it as a fraction of the usual distance to the subgoal."""
        usual, (seen, held_out) = usual_gripper_states(demos), split(demos)
        fitted, unseen = (
            self._examples(seen, usual, augmented=True),
            self._examples(held_out, usual),
        )
        reused, earlier, self.heads = self._examples(self._prior, usual), self.heads, {}
        tests = {state: unseen[state] or fitted[state] for state in usual}
        for state in dict.fromkeys(usual):
            examples = (fitted[state] or unseen[state]) + reused[state]
            self.heads[state] = self._first_head(earlier.get(state), examples, tests[state], rng)
        errors_m = [position_errors_m(self.heads[s], e) for s in tests for e in tests[s]]
        self.error_m = float(np.median(np.concatenate(errors_m)))
        mm = self.error_m * 1e3
        self.report = f"The cameras place the goal to {mm:.1f} mm (median, held-out episodes)."
        offsets = np.concatenate([e.offsets for own in tests.values() for e in own])
        by_arm_m = np.linalg.norm(offsets.reshape(len(offsets), -1, MOTION_SIZE)[..., :3], axis=2)
        return self.error_m / max(float(np.median(by_arm_m.max(axis=1))), 1e-6)

    def _first_head(
        self,
        earlier: Params | None,
        examples: list[Example],
        tests: list[Example],
        rng: np.random.Generator,
    ) -> Params:
        settings, config = self._agent.keypoints, self._config
        updates = settings.first_updates if self._agent.use_demos else 0
        kinds = [(config.keypoint_readings, config.keypoint_focus)]
        # Windows and readings suit clutter, but not a loose part. Held-out episodes decide.
        kinds += [(0, 0.0)] if self._is_input and any(kinds[0]) else []
        heads = [init_head(rng, examples[0].view, settings.per_camera, *kind) for kind in kinds]
        # A lower rate keeps the keypoints' meaning, on which an earlier policy relies.
        heads, rate = ([earlier], _REFIT_RATE) if earlier else (heads, _FIRST_RATE)
        if len(heads) > 1:
            trial_updates = int(_TRIAL_FRACTION * updates)
            heads = [fit_head(head, examples, trial_updates, rate, rng) for head in heads]
            heads.sort(
                key=lambda h: np.concatenate([position_errors_m(h, e) for e in tests]).mean()
            )
            updates -= trial_updates
        with Progress("keypoints", max(1, updates)) as progress:
            return fit_head(heads[0], examples, updates, rate, rng, progress.update)

    def refit(self, steps: int, successes: Callable[[], Sequence[Episode]]) -> bool:
        settings, last = self._agent.keypoints, self.fitted_at_steps
        due_at_steps = last + max(settings.refit_every_steps, _REFIT_GROWTH * last)
        if not settings.refit_updates or steps < due_at_steps:
            return False
        self.fit_further(successes(), stream(self._seed, "refit head", steps))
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
        chosen = self._layout.chosen
        return batches._replace(guide_actions=chosen(actions), guide_weights=chosen(weights))

    def fit_further(self, successes: Sequence[Episode], rng: np.random.Generator) -> None:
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
            for copy in range(1 + self._config.augmented_copies * augmented):
                features = self._source.get(episode, copy)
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
