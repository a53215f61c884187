"""`learner`: owns the run directory, stores what actors send, and publishes weights."""

import time
from typing import Any

from tensorboardX import SummaryWriter

from robot_rl.core.bundle import Bundle
from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError
from robot_rl.core.files import stamp
from robot_rl.core.log import say
from robot_rl.core.settings import Settings
from robot_rl.core.stopping import StopRequest
from robot_rl.core.trees import as_tree, difference
from robot_rl.data import metrics
from robot_rl.data.bundle_file import load_bundle
from robot_rl.data.episode_file import decode_episode
from robot_rl.data.episode_store import EpisodeStore, layout_misfit
from robot_rl.data.learner_log import log_learning
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.verdicts import amend_review, load_verdicts, verdicts_stamp
from robot_rl.runtime.checkpoints import load_latest_checkpoints, save_checkpoints
from robot_rl.runtime.directions import Trainings
from robot_rl.runtime.features import FeatureCache, fit_features
from robot_rl.runtime.learning_curve import draw_learning_curve
from robot_rl.runtime.priority import give_way
from robot_rl.runtime.progress import Progress
from robot_rl.transport.link import LearnerEnd
from robot_rl.transport.messages import (
    Ack,
    Amendment,
    Finished,
    Hello,
    Refusal,
    Upload,
    Weights,
    Welcome,
)

_CHECKPOINT_EVERY_S = 30.0
_IDLE_WAIT_S = 0.1
_FOLLOW_EVERY_S = 1.0


def learn(run: RunDirectory, settings: Settings) -> dict[str, Any]:
    run.require_classifier(settings)
    if settings.realtime:
        give_way()
    with LearnerEnd(run.link_address(settings)) as link, run.writing():
        learner = Learner(run, settings, link)
        learner.serve()
        return learner.summary()


class Learner:
    def __init__(self, run: RunDirectory, settings: Settings, link: LearnerEnd) -> None:
        self._run, self._settings, self._link = run, settings, link
        self._store = EpisodeStore(run.episodes_dir)
        episodes = self._store.without_images(settings.task)
        if not run.encoder_file.exists():  # With a classifier, that command has made it.
            fit_features(run, settings, self._store, episodes)
        self._cache = FeatureCache(run, settings, self._store)
        self._stamps, self._followed_at_s = self._take_stamps(), time.monotonic()
        self._classifier, self._verdicts = self._load_classifier(), load_verdicts(run)
        self._last = episodes[-1] if episodes else None
        self._feature_shape = self._cache.get(episodes[0]).shape[1:] if episodes else ()
        self._online = [episode for episode in episodes if episode.kind == "online"]
        self._stored_steps = metrics.online_steps(self._online)
        # Cloning is fitted anew each time, since the demonstrations may have changed.
        resumes = settings.agent.method != "bc"
        checkpoint = load_latest_checkpoints(run.checkpoints_dir) if resumes else None
        self._training = Trainings(settings, self._cache, episodes, checkpoint, self._verdicts)
        run.remember(settings)
        if checkpoint:
            say(f"Resuming at {settings.task.robot_minutes(self._stored_steps):.1f} robot minutes.")
        elif (error_m := self._training.head_error_m) is not None:
            say(
                f"The cameras place the goal to {error_m * 1e3:.1f} mm (median, held-out episodes)."
            )
        self._actors: list[bytes] = []
        self._most_steps_behind = 0
        self._busy_s = 0.0
        self._publish()
        self._save()

    def serve(self) -> None:
        """Until the budget is spent and learned from, or a stop is requested."""
        training, budget = self._training, self._settings.budget_steps
        with (
            StopRequest() as stop,
            SummaryWriter(str(self._run.metrics_dir), flush_secs=10) as board,
            Progress("train", budget) as progress,
        ):
            while (training.has_work or self._stored_steps < budget) and not stop.requested():
                self._answer(0 if training.has_work else _IDLE_WAIT_S)
                if time.monotonic() - self._followed_at_s > _FOLLOW_EVERY_S:
                    self._follow_run()
                if not training.has_work:
                    continue
                started_s = time.monotonic()
                training.work()
                if training.between_episodes:
                    self._publish()
                    self._report(board, progress)
                    if time.monotonic() - self._saved_at_s > _CHECKPOINT_EVERY_S:
                        self._save()
                self._busy_s += time.monotonic() - started_s
            self._save()
            self._follow_run()
            if not stop.requested():  # After a mere stop, actors wait for the next learner.
                for actor in self._actors:
                    self._link.send(actor, Finished())
            if self._online:
                draw_learning_curve(self._judged(), self._run.curve_file)

    def summary(self) -> dict[str, Any]:
        online = self._judged()
        unaided = sum(map(metrics.is_unaided_success, online))
        return {
            "robot_minutes": self._settings.task.robot_minutes(self._stored_steps),
            "steps": self._stored_steps,
            "human_steps": sum(episode.human_steps for episode in online),
            "updates": self._training.updates,
            "episodes": len(online),
            "unaided_successes": unaided,
            "assisted_successes": sum(episode.end == "success" for episode in online) - unaided,
            "classifier": metrics.classifier_errors(self._online),
            "helped_resets": sum(episode.reset_helped for episode in online),
            "learner_busy_s": round(self._busy_s, 1),
            "most_steps_behind": self._most_steps_behind,
        }

    def _answer(self, timeout_s: float) -> None:
        match self._link.receive(timeout_s):
            case (actor, Hello() as hello):
                self._greet(actor, hello)
            # A stranger's upload is dropped. Getting no answer, it says hello and sends it again.
            case (actor, Upload() as upload) if actor in self._actors:
                try:
                    self._link.send(actor, Ack(self._keep(upload), self._stored_steps, self._way))
                except InputError as error:
                    self._link.send(actor, Refusal(str(error)))
            case (actor, Amendment() as amendment) if actor in self._actors:
                try:
                    if amendment.episode_id in self._store:
                        amend_review(self._run, amendment.episode_id, amendment.changes)
                    self._link.send(actor, amendment)
                except (InputError, ValueError) as error:
                    self._link.send(actor, Refusal(f"a review cannot be stored: {error}"))

    def _follow_run(self) -> None:
        """Takes up reviews and a retrained classifier, which other processes write."""
        old, self._stamps = self._stamps, self._take_stamps()
        try:
            if old[0] != self._stamps[0]:
                self._verdicts = load_verdicts(self._run)
                self._training.follow(self._verdicts)
            if old[1] != self._stamps[1]:
                self._classifier = self._load_classifier()
                for actor in self._actors:
                    self._welcome(actor)
        except InputError as error:  # A slip in a file is no reason to stop a robot.
            say(f"Training goes on without this change: {error}")
        self._followed_at_s = time.monotonic()

    @property
    def _way(self) -> str:
        """Of the next episode."""
        return self._settings.task.direction_after(
            self._last and self._verdicts.as_it_ended(self._last)
        )

    def _load_classifier(self) -> Bundle:
        is_used = self._settings.task.reward.classifier
        return load_bundle(self._run.classifier_file) if is_used else Bundle({}, {})

    def _take_stamps(self) -> tuple[list, list]:
        return verdicts_stamp(self._run), stamp([self._run.classifier_file])

    def _judged(self) -> list[Episode]:
        return [self._verdicts.judged(episode) for episode in self._online]

    def _greet(self, actor: bytes, hello: Hello) -> None:
        if different := difference(as_tree(self._settings.task), hello.task, "task"):
            self._link.send(actor, Refusal(f"its run was made for another task: {different}."))
            return
        if actor not in self._actors:
            self._actors.append(actor)
        self._welcome(actor)
        self._link.send(actor, self._weights)

    def _welcome(self, actor: bytes) -> None:
        number, budget = self._actors.index(actor), self._settings.budget_steps
        models = self._cache.encoder, self._classifier
        self._link.send(actor, Welcome(*models, number, self._stored_steps, budget, self._way))

    def _keep(self, upload: Upload) -> str:
        """Stores the episode unless it is a repeat, and returns its id."""
        episode = decode_episode(upload.episode)
        if episode.id in self._store:
            return episode.id
        self._require_fit(episode)
        self._store.add(episode.id, upload.episode)
        features = upload.features
        if features is not None and features.shape == (episode.steps + 1, *self._feature_shape):
            self._cache.put(episode, features)
        behind = self._stored_steps - self._training.learned_steps
        self._most_steps_behind = max(self._most_steps_behind, behind)
        self._last = episode = episode.without_images()
        self._online.append(episode)
        self._stored_steps += episode.steps
        self._training.add(episode)
        return episode.id

    def _require_fit(self, episode: Episode) -> None:
        """An episode that cannot be learned from must not be stored: it would block resuming."""
        task = self._settings.task
        frame = (task.image_size_px, task.image_size_px, 3)
        shapes = {name: frames.shape[1:] for name, frames in episode.images.items()}
        expected = "online", task.name, dict.fromkeys(task.cameras, frame), task.crops, None
        found = episode.kind, episode.task, shapes, episode.crops, layout_misfit(episode, task)
        if found != expected:
            raise InputError(f"episode {episode.id} is not an online episode of {task.name}.")

    def _publish(self) -> None:
        training = self._training
        self._weights = Weights(training.policy(), training.updates, training.learned_steps)
        for actor in self._actors:
            self._link.send(actor, self._weights)

    def _save(self) -> None:
        save_checkpoints(self._run.checkpoints_dir, self._training.checkpoints())
        self._saved_at_s = time.monotonic()

    def _report(self, board: SummaryWriter, progress: Progress) -> None:
        finished = [episode for episode in self._judged() if episode.end != "abort"]
        learning, steps = self._training.metrics(), self._training.learned_steps
        if "value" in learning:  # Cloning has no critic.
            log_learning(self._run.learner_log_file, steps, learning["value"])
        if not finished or not learning:
            return
        recent = metrics.shares(finished[-metrics.RECENT_EPISODES :])
        groups: dict[str, Any] = {
            "recent": recent,
            "classifier": metrics.classifier_errors(self._online),
            "learner": learning | {"steps_behind": self._stored_steps - steps},
        }
        for group, values in groups.items():
            for name, value in values.items():
                board.add_scalar(f"{group}/{name}", value, steps)
        progress.update(
            steps,
            f"{self._settings.task.robot_minutes(steps):.1f} min  "
            f"unaided {recent['unaided_success']:.0%}  assisted {recent['assisted_success']:.0%}"
            + (f"  value {learning['value']:.2f}" if "value" in learning else ""),
        )
