"""The learner's training thread: it resumes, updates, publishes and saves."""

import contextlib
import math
import threading
import time
from typing import Any

from robot_rl.core.errors import Damaged, InputError, RobotRlError
from robot_rl.core.files import stamp
from robot_rl.core.log import log
from robot_rl.core.state_dict import StateDict
from robot_rl.data import metrics, verdicts
from robot_rl.data.checkpoints import (
    CHECKPOINT_EVERY_S,
    Checkpoints,
    basis_of,
    keep_checkpoints,
    load_latest_checkpoints,
    must_begin_anew,
    policy_weights,
    recent_successes,
    total_updates,
)
from robot_rl.data.disk import Disk, is_full
from robot_rl.data.episode_file import EpisodeSummary
from robot_rl.data.labels import labels_stamp
from robot_rl.data.model_files import keep_backups, restore_models
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict
from robot_rl.learner.ingest import EpisodeIngest
from robot_rl.learner.logging import LearnerReport
from robot_rl.learner.plots import draw_learning_curve
from robot_rl.learner.priority import lower_priority
from robot_rl.learner.retraining import Retrainer
from robot_rl.learner.robot_trainers import TrainerPair
from robot_rl.learner.server import LearnerServer, Models
from robot_rl.learner.warm_start import copy_prior
from robot_rl.settings.schema.root import Settings
from robot_rl.transport.messages import Weights
from robot_rl.vision.features import FeatureCache, fit_features

_FOLLOW_EVERY_S = 1.0
_IDLE_WAIT_S, _FULL_WAIT_S, _SAVE_WAIT_S = 0.01, 5.0, 0.5


class LearnerLoop:
    def __init__(
        self,
        run: RunDirectory,
        settings: Settings,
        ingest: EpisodeIngest,
        server: LearnerServer,
        disk: Disk,
    ) -> None:
        self._run, self._settings, self._ingest = run, settings, ingest
        self._server, self._disk = server, disk
        self.stop = threading.Event()
        self.error: Exception | None = None
        self.is_awaiting_demos = False
        self.learned_steps: int | None = None  # Of the newest weights, once there are some.
        self._saving = threading.Lock()
        self._settled: Checkpoints | None = None  # As they were at the last episode's end.
        self._busy_s, self._most_steps_behind = 0.0, 0

    def run(self) -> None:
        """Trains until the budget's last step has had its updates, or `stop` is set."""
        try:
            while not (self.stop.is_set() or self._attempt()):
                pass
        except Exception as error:
            self.error = error

    def save_as_last_settled(self) -> None:
        """Saves from another thread, for when this one is held up, as by a refit."""
        if self._settled and self._saving.acquire(timeout=_SAVE_WAIT_S):
            with contextlib.suppress(OSError):
                keep_checkpoints(self._run, self._settled, self._basis)

    def summary(self) -> dict[str, Any]:
        online = self._online()
        labelled = [self._ingest.index.labels.effective(episode) for episode in online]
        return metrics.tally(labelled) | {
            "robot_minutes": self._settings.task.robot_minutes(self._ingest.stored_steps),
            "updates": self._trainers.updates,
            "judge": verdicts.judge_of(online),
            "true_unaided_successes": metrics.true_successes(online),
            "classifier": metrics.classifier_errors(online),
            "verdicts": verdicts.verdict_figures(online, self._ingest.index.labels),
            "actors": metrics.by_actor(labelled),
            "damaged_episodes": len(self._ingest.store.lost),
            "learner_busy_s": round(self._busy_s, 1),
            "most_steps_behind": self._most_steps_behind,
        }

    def _attempt(self) -> bool:
        """Returns False if training must resume from the last checkpoint, which loses nothing."""
        try:
            if self._await_demos():
                self._resume()
                with LearnerReport(self._run, self._settings) as report:
                    self._serve(report)
                self._finish()
            return True
        except Damaged as error:
            if not self._ingest.quarantine(error):
                raise
        except OSError as error:
            if not is_full(error):
                raise
            log(f"Paused: the disk of {self._run.path} is full. Free some space, and it goes on.")
            self.stop.wait(_FULL_WAIT_S)
            self._disk.wait_for_space(self.stop.is_set)
        return False

    def _await_demos(self) -> bool:
        """Waits for an actor's demonstrations, if the run lacks them or its classifier."""
        run, settings = self._run, self._settings
        needs_classifier = settings.task.reward.classifier and not run.classifier_file.exists()
        if not settings.link.address or (self._ingest.store and not needs_classifier):
            return True
        run.remember(settings)
        log(f"Waiting at {settings.link.address} for an actor, and the demonstrations that it has.")
        tried_with = 0
        while not self.stop.wait(_IDLE_WAIT_S):
            has_more = self._server.is_awaited and len(self._ingest.store) > tried_with
            self.is_awaiting_demos = not has_more
            if has_more:
                tried_with = len(self._ingest.store)
                if self._get_classifier():
                    return True
        return False

    def _get_classifier(self) -> bool:
        from robot_rl.reward_classifiers.pipeline import train_reward  # It loads PyTorch.

        try:
            if self._settings.task.reward.classifier and not self._run.classifier_file.exists():
                train_reward(self._run, self._settings)
        except Damaged:
            raise
        except InputError as error:  # Another actor may bring more.
            log(f"Still waiting: {error}")
            return False
        return True

    def _resume(self) -> None:
        run, settings, ingest = self._run, self._settings, self._ingest
        episodes = ingest.drain()
        restore_models(run)
        if not run.encoder_file.exists():  # With a classifier, that command has made it.
            fit_features(run, settings, ingest.store, episodes)
        if is_new := must_begin_anew(run, settings):
            copy_prior(run, settings)
        ingest.cache = cache = FeatureCache(run, settings, ingest.store)
        self._stamps = self._take_stamps()
        ingest.index.read_labels()
        classifier, self._retrainer = self._load_classifier(), Retrainer(run, settings, cache)
        # Cloning is fitted anew each time, since the demonstrations may have changed.
        resumes = settings.agent.method != "bc" and not is_new
        checkpoints = load_latest_checkpoints(run.checkpoints_dir) if resumes else None
        best = load_latest_checkpoints(run.best_dir)
        self._best = recent_successes(best) if total_updates(best) else 0
        self._trainers = TrainerPair(settings, cache, episodes, checkpoints, ingest.index.labels)
        run.remember(settings)
        keep_backups(run)
        self._basis = basis_of(run, settings)
        if checkpoints:
            minutes = settings.task.robot_minutes(ingest.stored_steps)
            log(f"Resuming at {minutes:.1f} robot minutes.")
        for direction, trainer in self._trainers.each.items():
            if report := trainer.encoder.report:
                log(f"Going {direction}: {report}" if settings.task.backward else report)
        self._save()
        if settings.realtime:  # Only now, since the arm waits for the first weights.
            lower_priority()
        self._models = Models(cache.encoder, classifier, self._retrainer.confirmed)
        self._follow_verdicts()
        self._publish()

    def _serve(self, report: LearnerReport) -> None:
        trainers, ingest, settings = self._trainers, self._ingest, self._settings
        followed_s, leave_s = time.monotonic(), math.inf
        while not self.stop.is_set():
            if (now_s := time.monotonic()) - followed_s > _FOLLOW_EVERY_S:
                self._disk.wait_for_space(self.stop.is_set)
                self._follow_run()
                if not trainers.has_work:
                    self._follow_verdicts()
                followed_s = now_s
            is_spent = ingest.stored_steps >= settings.budget_steps
            was_alone = self._server.is_empty
            while ingest.arrivals:
                self._most_steps_behind = max(self._most_steps_behind, trainers.steps_behind)
                episode = ingest.arrivals.popleft()
                self._follow_run()  # A review may have come with it.
                trainers.each[episode.direction].add(episode)
            if trainers.has_work:
                self._train_step(report)
                self._busy_s += time.monotonic() - now_s
                continue
            if is_spent:  # Actors may still be in their last episodes.
                leave_s = min(leave_s, now_s + settings.link.timeout_s)
                if was_alone or now_s > leave_s:
                    return
            self.stop.wait(_IDLE_WAIT_S)

    def _train_step(self, report: LearnerReport) -> None:
        trainers = self._trainers
        if not trainers.train_step():
            return
        self._follow_verdicts()
        self._publish()
        learning = trainers.turns[0].metrics | {"steps_behind": trainers.steps_behind}
        report.show(trainers.learned_steps, learning, self._online(), self._ingest.index.labels)
        if time.monotonic() - self._saved_at_s > CHECKPOINT_EVERY_S:
            self._save()

    def _finish(self) -> None:
        self._save()
        self._follow_run()
        if online := self._online():
            name, labels = self._settings.task.name, self._ingest.index.labels
            draw_learning_curve(name, online, labels, self._run.curve_file)

    def _follow_verdicts(self) -> None:
        """Only episodes that have had their updates count, so that a fast run is repeatable."""
        learned = {episode.id for trainer in self._trainers.turns for episode in trainer.episodes}
        episodes = [episode for episode in self._ingest.summaries() if episode.id in learned]
        self._retrainer.follow(episodes, self._ingest.index.labels)
        if self._retrainer.confirmed is not self._models.confirmed:
            self._models = self._models._replace(confirmed=self._retrainer.confirmed)
        self._follow_run()

    def _follow_run(self) -> None:
        """Loads new labels and a retrained classifier, which other processes write."""
        old, self._stamps = self._stamps, self._take_stamps()
        try:
            if old != self._stamps:
                restore_models(self._run)
                self._ingest.index.read_labels()
            if old[1] != self._stamps[1]:
                self._models = self._models._replace(classifier=self._load_classifier())
        except InputError as error:  # A mistake in a file is no reason to stop a robot.
            log(f"Training goes on without this change: {error}")
        self._server.models = self._models
        for trainer in self._trainers.turns:
            trainer.relabel(self._ingest.index.labels)

    def _publish(self) -> None:
        trainers = self._trainers
        self._settled = self._checked()
        weights = Weights(policy_weights(self._settled), trainers.updates, trainers.learned_steps)
        self._server.publications.append(weights)
        self.learned_steps = trainers.learned_steps

    def _save(self) -> None:
        with self._saving:
            self._settled = checkpoints = self._checked()
            keep_checkpoints(self._run, checkpoints, self._basis)
            if recent_successes(checkpoints) >= self._best:
                keep_checkpoints(self._run, checkpoints, self._basis, best=True)
                self._best = recent_successes(checkpoints)
        self._saved_at_s = time.monotonic()

    def _checked(self) -> Checkpoints:
        checkpoints = self._trainers.checkpoints()
        if not all(StateDict(own.agent | own.head, {}).is_finite() for own in checkpoints.values()):
            raise RobotRlError("training diverged: its weights are not finite. Episodes are kept.")
        return checkpoints

    def _online(self) -> list[EpisodeSummary]:
        return [episode for episode in self._ingest.summaries() if episode.kind == "online"]

    def _load_classifier(self) -> StateDict:
        is_used = self._settings.task.reward.classifier
        return load_state_dict(self._run.classifier_file) if is_used else StateDict({}, {})

    def _take_stamps(self) -> tuple[list, list]:
        return labels_stamp(self._run), stamp([self._run.classifier_file])
