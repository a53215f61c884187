"""Trains the base policy: on the demonstrations, then on interventions and its own successes.

Held-out demonstrations make each choice that suits one task and not another.
"""

import zlib
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from robot_rl.agents.base_policy import advantages, feedback, trust
from robot_rl.agents.base_policy.encoder import BasePolicyEncoder
from robot_rl.agents.base_policy.examples import NEXT_ACTIONS, Examples, labels, with_pulls
from robot_rl.agents.base_policy.fitting import Part, fitted
from robot_rl.agents.base_policy.network import Vision
from robot_rl.agents.config import AgentConfig
from robot_rl.agents.goal.labels import gripper_states
from robot_rl.agents.goal.regressor import OFFSET_UNIT
from robot_rl.agents.replay_buffer import transitions
from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError
from robot_rl.core.progress import Progress
from robot_rl.core.seeds import stream
from robot_rl.core.state_dict import Arrays
from robot_rl.learner.goal_fitting import TrainableGoalEncoder
from robot_rl.learner.held_out import HeldOutScore, split
from robot_rl.learner.trainer import RECENT_SUCCESSES, EpisodeSource
from robot_rl.settings.schema.task import TaskSettings

_FIRST_RATE, _REFIT_RATE = 1.5e-3, 7e-4
_TRIAL_FRACTION = 0.4  # Of the first updates, those without the held-out demonstrations.
_REFIT_GROWTH = 0.15  # A refit rebuilds the replay buffer, so refits get rarer as that grows.
_MAX_ONLINE_ROWS = 128  # From one episode. This bounds the memory of a refit.
_MAX_GOAL_ERROR = 0.5  # As a fraction of the distance to the goal.
_VISION_GAIN = 1.15
_MIN_HELD_OUT, _CLEAR_GAIN = 3, 1.05  # With less evidence, a reaction time may be chance.
# About a person's. Later actions are easier to predict, so the estimate tends to be too long.
_MAX_REACTION_S = 0.2
_NOISE_PER_ERROR, _MIN_NOISE = 0.4, 0.008
_NEVER_VARIES = 1e30


class TrainableBasePolicy(BasePolicyEncoder):
    learns_from_interventions = True
    score: HeldOutScore | None = None

    def __init__(
        self,
        task: TaskSettings | Mapping[str, int],
        config: AgentConfig,
        source: EpisodeSource,
        seed: int,
        arrays: Arrays,
        goal: TrainableGoalEncoder | None = None,
        prior: Sequence[Episode] = (),
    ) -> None:
        """`arrays` are a checkpoint's, or an earlier run's. `goal` is used only if it does well."""
        super().__init__(task, arrays, config.plugins)
        assert config.base_policy
        self._config, self._settings = config, config.base_policy
        self._source, self._seed = source, seed
        self._prior = [e for e in prior if e.end == "success"][-RECENT_SUCCESSES:]
        self._prior_failures = [e for e in prior if e.end != "success"][-RECENT_SUCCESSES:]
        self.goal = goal if self.goal or not self.params else None

    def fit(self, episodes: Callable[[], Sequence[Episode]]) -> None:
        self.step_weights = {}  # Not an earlier run's.
        demos, rng = episodes(), stream(self._seed, "base policy")
        self.fit_without_held_out(demos, rng)
        if isinstance(self.goal, TrainableGoalEncoder):
            self.goal.fit_further(demos, rng)
        updates = self._config.cloning_updates - self._trial_updates
        with Progress("clone", updates) as progress:
            parts = self._parts([*demos, *self._prior], rng, self._settings.goal_pull)
            self._fit(parts, updates, rng, progress.advance)
        if (bound := self._config.max_correction) is not None:
            self.statistics |= trust.initial(bound) | {"seen_episodes": np.zeros(0, np.uint32)}

    def fit_offline(self, episodes: Sequence[Episode]) -> None:
        """Weighs each step by its advantage, and clones again. Later refits keep the weights."""
        config, rng = self._config, stream(self._seed, "offline")
        episodes = [*episodes, *self._prior, *self._prior_failures]
        steps = [
            transitions(
                e,
                self.encode(e, self._source.get(e)),
                config.n_step,
                config.discount,
                config.layout,
            )
            for e in episodes
        ]
        with Progress("values", advantages.FOLDS) as progress:
            weights = advantages.step_weights(steps, config.offline_updates, rng, progress.advance)
        self.step_weights = {e.id: own for e, own in zip(episodes, weights, strict=True)}
        with Progress("offline", config.offline_updates) as progress:
            parts = self._parts(episodes, rng, self._settings.goal_pull)
            self._fit(parts, config.offline_updates, rng, progress.advance)
        # The first estimate took the data's mistakes for the clone's errors.
        errors, of_rows = np.abs(self._errors(parts)[:, 0]), np.hstack([p.weight for p in parts])
        usual = np.quantile(errors, 0.5, axis=0, weights=of_rows, method="inverted_cdf")
        noise = np.clip(_NOISE_PER_ERROR * usual, _MIN_NOISE, self.statistics["noise"])
        self.statistics["noise"] = noise.astype(np.float32)

    def fit_without_held_out(self, demos: Sequence[Episode], rng: np.random.Generator) -> None:
        """Chooses the network, the operator's reaction time and the noise, and sets `score`."""
        seen, held_out = split(demos)
        earlier, self._rate = self.params, _REFIT_RATE if self.params else _FIRST_RATE
        if isinstance(self.goal, TrainableGoalEncoder):
            error = self.goal.fit_without_held_out(demos, rng)
            self.goal = self.goal if earlier or error < _MAX_GOAL_ERROR else None
        self.statistics = self._input_statistics(demos) | {"reaction_steps": np.zeros(1, int)}
        if self.goal:
            magnification = feedback.magnification(self.goal.error_m or 0)
            self.statistics["magnification"] = np.full(1, magnification, np.float32)
        parts = self._parts(seen, rng) or self._parts(demos, rng)
        if not parts:
            raise InputError("the demonstrations hold nothing to imitate: every action is zero.")
        unseen = self._parts(held_out, rng, is_augmented=False) or parts
        sizes = self._config.sac.hidden_sizes, self._settings.keypoints
        starts = [earlier] if earlier else []
        for vision in [] if earlier else self._visions(demos):
            starts.append(
                self.network.init(rng, parts[0].examples, *sizes, vision, bool(self.goal))
            )
        trials = []
        with Progress("held-out", len(starts) * self._trial_updates) as progress:
            for self.params in starts:
                self._fit(parts, self._trial_updates, rng, progress.advance)
                trials.append((self._errors(unseen), self.params))
        errors, self.params = min(trials, key=self._rank)

        squares = (errors**2).mean(axis=(0, 2))[: 1 + self._max_reaction_steps]
        delay = int(np.argmax(squares <= _CLEAR_GAIN * squares.min()))
        delay *= len(held_out) >= _MIN_HELD_OUT
        self.statistics["reaction_steps"][0] = delay
        noise = _NOISE_PER_ERROR * np.abs(errors[:, delay]).mean(axis=0)
        self.statistics["noise"] = np.maximum(noise, _MIN_NOISE)
        actions = np.concatenate([part.examples.actions[:, delay] for part in parts])
        seen_errors = self._errors(parts[:: max(1, len(parts) // 10)])[:, delay]
        goal_error_m = self.goal.error_m if self.goal else None
        self.score = HeldOutScore.of(
            actions, seen_errors, errors[:, delay], len(demos), goal_error_m
        )
        self.report, self.error_m = self.score.message(), goal_error_m

    def refit(self, steps: int, episodes: Callable[[], Sequence[Episode]]) -> bool:
        settings, last = self._settings, self.fitted_at_steps
        due_at_steps = last + max(settings.refit_every_steps, _REFIT_GROWTH * last)
        if not settings.refit_updates or steps < due_at_steps:
            return False
        self.fitted_at_steps, self._rate = steps, _REFIT_RATE
        found, rng = episodes(), stream(self._seed, "refit base policy", steps)
        if self.corrects_frozen_base:
            self._update_trust(found)
        if isinstance(self.goal, TrainableGoalEncoder):
            self.goal.fit_further([episode for episode in found if episode.end == "success"], rng)
        # All may have been dropped.
        weighted = [each for each in self._prior_failures if each.id in self.step_weights]
        if parts := self._parts([*found, *self._prior, *weighted], rng, settings.goal_pull):
            self._fit(parts, settings.refit_updates, rng)
        return True

    def _update_trust(self, episodes: Sequence[Episode]) -> None:
        """By the interventions that the clone has not been fitted on yet."""
        layout, delay = self._config.layout, self.statistics["reaction_steps"][0]
        checksums = np.array([zlib.crc32(each.id.encode()) for each in episodes], np.uint32)
        is_new = ~np.isin(checksums, self.statistics["seen_episodes"])
        rows = [np.empty((0, 3, self._config.action_size))]
        for episode, new in zip(episodes, is_new, strict=True):
            if new and episode.human_steps and episode.base_actions is not None:
                steps, actions, *_ = labels(episode, layout, delay, imitates_policy=False)
                vectors = self.vectors(episode.state, episode.tool_poses, self._source.get(episode))
                clone = vectors[steps, -self._config.action_size :]
                base = episode.base_actions[steps][:, layout.motion_columns]
                rows.append(np.stack([actions[:, 0], clone, base], 1)[np.isfinite(base[:, 0])])
        self.statistics |= trust.updated(self.statistics, *np.concatenate(rows).swapaxes(0, 1))
        self.statistics["seen_episodes"] = checksums

    @property
    def _trial_updates(self) -> int:
        return int(_TRIAL_FRACTION * self._config.cloning_updates)

    @property
    def _max_reaction_steps(self) -> int:
        """Acting early is ruinous where a step waits for its action, and in a timed toss."""
        task = self._task
        if not isinstance(task, TaskSettings) or task.wrench:
            return 0
        return round(_MAX_REACTION_S * task.control_hz)

    def _visions(self, demos: Sequence[Episode]) -> list[Vision]:
        """Those to choose from. The goal's offset alone cannot show what a detour goes round."""
        plugins = self._config.plugins
        if not self._config.use_cameras:
            return ["none"]
        if plugins.encoder:
            return ["keypoints"]
        is_direct = self.goal and np.isinf([*feedback.pull_radii_m(demos).values()]).all()
        if is_direct and not plugins.extra_loss:  # A loss of the user's may need an embedding.
            return ["none", "keypoints", "map"]
        return ["keypoints", "map"]

    def _rank(self, trial: tuple[np.ndarray, Arrays]) -> float:
        """In clutter, more vision than the goal's may only be memorised. It must clearly help."""
        errors, params = trial
        has_vision = self.network.has_vision(params, self.statistics.get("mean_map"))
        return float(np.mean(errors**2)) * (_VISION_GAIN if has_vision else 1)

    def _fit(
        self,
        parts: Sequence[Part],
        updates: int,
        rng: np.random.Generator,
        on_update: Callable[[], None] = lambda: None,
    ) -> None:
        mean_map = self.statistics.get("mean_map")
        self.params = fitted(
            self.network, self.params, mean_map, parts, updates, self._rate, rng, on_update
        )

    def _input_statistics(self, demos: Sequence[Episode]) -> Arrays:
        statistics = {}
        if self._config.use_cameras:
            means = [self._source.get(demo).mean(axis=0, dtype=np.float32) for demo in demos]
            statistics["mean_map"] = np.mean(means, axis=0)
        if not isinstance(self._task, TaskSettings):
            columns = [np.vstack([demo.state[name] for demo in demos]) for name in self._task]
            fields = np.hstack(columns) if columns else np.empty((1, 0))
            # A field that the demonstrations never vary is ignored.
            deviation = np.where(np.ptp(fields, axis=0) > 0, fields.std(axis=0), _NEVER_VARIES)
            statistics |= {"mean": fields.mean(axis=0), "deviation": deviation}
        return statistics

    def _parts(
        self,
        episodes: Sequence[Episode],
        rng: np.random.Generator,
        goal_pull: float = 0,
        is_augmented: bool = True,
    ) -> list[Part]:
        config, delay, parts = self._config, self.statistics["reaction_steps"][0], []
        failures = {e.id for e in episodes if e.id in self.step_weights and e.end != "success"}
        demos = [
            e for e in episodes if (e.kind == "demo" or e.is_imported) and e.id not in failures
        ]
        radii_m = feedback.pull_radii_m(demos or episodes) if self.goal else {}
        # Its slower successes hold its mistakes, and would outweigh the corrections of those.
        max_own_steps = np.percentile([demo.steps for demo in demos or episodes] or [0], 75)
        for episode in episodes:
            is_demo = (episode.kind == "demo" or episode.is_imported) and episode.id not in failures
            weights = self.step_weights.get(episode.id)
            # An episode with no intervention is here because it succeeded.
            is_success = episode.end == "success" or not episode.human_steps
            own_steps = episode.steps - 1 - np.flatnonzero(episode.by_operator).max(initial=-1)
            is_quick = own_steps <= max_own_steps and not config.is_cloning
            imitates_policy = weights is not None or (is_success and (is_demo or is_quick))
            labelled = labels(episode, config.layout, delay, imitates_policy)
            if not len(steps := labelled.steps):
                continue
            rows = rng.permutation(len(steps))[: None if is_demo else _MAX_ONLINE_ROWS]
            copies = 1 + config.augmented_copies * (is_demo and is_augmented and config.use_cameras)
            # A frame's target is the action after the operator's reaction time.
            weight = 1 if weights is None else weights.take(steps[rows] + delay, mode="clip")
            frames, actions, toggles, by_operator = (each[rows] for each in labelled)
            for copy in range(copies):
                features = self._source.get(episode, copy)
                states = self.states(episode.state, episode.tool_poses, features)
                features = features if config.use_cameras else np.empty((len(states), 0))
                is_direct, pulls = self._approach(episode, states, radii_m)
                inputs = features[frames], states[frames]
                examples = Examples(*inputs, actions, toggles, by_operator, is_direct[frames])
                if radii_m and goal_pull:
                    examples = with_pulls(examples, goal_pull * pulls[frames])
                parts.append(Part(examples, weight * len(steps) / len(rows) / copies))
        return parts

    def _approach(
        self, episode: Episode, states: np.ndarray, radii_m: Mapping[str, float]
    ) -> feedback.Approach:
        layout, size = self._config.layout, self._config.action_size
        if not radii_m:  # With no goal, nothing heads for one.
            return feedback.Approach(np.zeros((len(states), size), bool), np.zeros(len(states)))
        offsets, gain = states[:, -2 * size : -size], self.statistics["magnification"][0]
        names = gripper_states(episode.state)
        on_all_axes = layout.on_all_axes(np.array([layout.joined(each) for each in offsets]))
        distances_m = OFFSET_UNIT[0] * feedback.distances_m(on_all_axes)
        is_near = distances_m < [radii_m.get(name, 0) for name in names]
        return feedback.approach(offsets, names, gain, is_near)

    def _errors(self, parts: Sequence[Part]) -> np.ndarray:
        """Of each of the next actions."""
        errors = [self.predict(e.features, e.states).actions - e.actions for e, _ in parts]
        return np.concatenate(errors)[:, :NEXT_ACTIONS]
