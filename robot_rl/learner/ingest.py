"""Checks the episodes that actors upload, and stores each of them once."""

import contextlib
import threading
from collections import deque

import cv2
import numpy as np

from robot_rl.core.episode import Direction, Episode, is_actor_name
from robot_rl.core.errors import Damaged, InputError
from robot_rl.core.log import log
from robot_rl.data import metrics
from robot_rl.data.episode_file import EpisodeSummary, summary_of, verify_episode
from robot_rl.data.episode_store import layout_mismatch, shows_success
from robot_rl.data.external.adapt import task_store
from robot_rl.data.index import EpisodeIndex
from robot_rl.data.labels import update_review
from robot_rl.data.run_directory import RunDirectory
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.schema.task import TaskSettings
from robot_rl.transport.messages import LabelUpdate, Upload
from robot_rl.vision.features import FeatureCache, as_cropped

_HUGE = 1e6  # No reading in SI units comes near it, and its square could wreck an update.


class EpisodeIngest:
    """The learner's episode log. The server's thread adds to it, and the training thread reads."""

    def __init__(self, run: RunDirectory, settings: Settings) -> None:
        self._run, self._task, self._lock = run, settings.task, threading.RLock()
        self.index = EpisodeIndex.load(run, task_store(run, settings))
        self.store = self.index.store
        self.cache: FeatureCache | None = None  # Once there is an encoder.
        self.arrivals: deque[EpisodeSummary] = deque()  # Stored, and not yet given to the trainer.
        self.stored_steps = metrics.online_steps(self.index.summaries.values())
        for error in self.index.damage.values():
            assert isinstance(error, Damaged)
            self.quarantine(error)

    def summaries(self) -> list[EpisodeSummary]:
        """Returns a summary of each stored episode, oldest first."""
        with self._lock:
            return [each for name, each in self.index.summaries.items() if each.id == name]

    def drain(self) -> list[EpisodeSummary]:
        """Returns all summaries and empties `arrivals`, so that no episode is taken twice."""
        with self._lock:
            self.arrivals.clear()
            return self.summaries()

    def ids_to_upload(self, demos: list[str]) -> list[str]:
        """The ids that an actor should upload: quarantined episodes, and its `demos` if new."""
        with self._lock:
            new = (name for name in demos if name not in self.store)
            return list(dict.fromkeys([*self.store.lost, *new]))

    def direction_for(self, actor: str) -> Direction:
        """The direction of an actor's next episode, which follows from its own last one."""
        with self._lock:
            own = (e for e in reversed(self.index.summaries.values()) if e.actor in (actor, None))
            last = next(own, None)
        if last is None:
            return "forward"
        is_success = self.index.labels.leaves_success(last)
        return self._task.opposite(last.direction) if is_success else last.direction

    def store_upload(self, upload: Upload) -> None:
        """Checks an upload and stores it durably. An episode that is stored already is ignored."""
        if upload.episode_id in self.store:
            return
        episode = verify_episode(upload.episode)
        self._require_usable(self._as_task_episode(episode), upload)
        is_restored = episode.id in self.store.lost
        if episode.kind == "demo" and not is_restored:
            self._keep_labels(episode, upload)
        if upload.review and not is_restored:  # First, so that the episode is never read without.
            self._update_review(episode.id, upload.review)
        if self.cache and upload.features is not None:
            with contextlib.suppress(OSError):  # Features can be computed again.
                self.cache.offer(episode, upload.features)
        with self._lock:
            self.store.add(episode.id, upload.episode)
            self.index.summaries[episode.id] = summary = summary_of(episode)
            self.stored_steps += metrics.online_steps([summary])
            self.arrivals.append(summary)
        if is_restored:
            log(f"Episode {episode.id} is restored from the actor's copy.")

    def update_label(self, label_update: LabelUpdate) -> None:
        """Applies an actor's label update to a stored episode."""
        if label_update.episode_id in self.store or label_update.episode_id in self.store.lost:
            self._update_review(label_update.episode_id, label_update.changes)

    def verdicts(self) -> int:
        """How many online episodes have a verdict."""
        with self._lock:
            reviews, summaries = self.index.labels.reviews.items(), self.index.summaries
            judged = (summaries.get(name) for name, review in reviews if review.verdict)
            return sum(each.kind == "online" for each in judged if each)

    def quarantine(self, error: Damaged) -> bool:
        """Takes a damaged episode out of the run. Returns False if the file is no episode's."""
        with self._lock:
            name = next((n for n, path in self.store.paths.items() if path == error.path), None)
            if name is None:
                return False
            if summary := self.index.summaries.pop(name, None):
                self.stored_steps -= metrics.online_steps([summary])
            if not self.store.paths[name].exists():
                del self.store.paths[name]
                log(f"Warning: {error.path} is gone. Training goes on without it.")
                return True
            moved = self.store.quarantine(name)
        log(f"Warning: {error} It is moved to {moved}. An actor with a copy will restore it.")
        return True

    def _update_review(self, episode_id: str, changes: dict) -> None:
        try:
            update_review(self._run, episode_id, changes)
        except ValueError as error:
            raise InputError(f"its review cannot be read: {error!s:.100}.") from None

    def _as_task_episode(self, episode: Episode) -> Episode:
        try:
            return self.store.adapted(episode)
        except (LookupError, TypeError, ValueError, AttributeError, cv2.error) as error:
            raise InputError(f"it cannot be read as the task's ({error!r:.100}).") from None

    def _keep_labels(self, episode: Episode, upload: Upload) -> None:
        labels = upload.labels or {}
        try:
            success = shows_success(labels, episode.steps)
            if labels["labelled_by"] not in ("simulator", "operator", "source"):
                raise ValueError("labelled_by must be simulator, operator or source")
        except (TypeError, ValueError, LookupError) as error:
            raise InputError(f"its labels cannot be read ({error!r:.100}).") from None
        self.store.save_labels(episode.id, success, labels["labelled_by"])

    def _require_usable(self, episode: Episode, upload: Upload) -> None:
        """Refuses an episode that training cannot use: once stored, it would block resuming."""
        task = self._task
        frame = (task.image_size_px, task.image_size_px, 3)
        frames = {name: (each.shape[1:], each.dtype) for name, each in episode.images.items()}
        if episode.id != upload.episode_id:
            raise InputError("it was sent under another id.")
        if (episode.task, frames) != (task.name, dict.fromkeys(task.cameras, (frame, np.uint8))):
            raise InputError(f"it is not an episode of {task.name}, with its cameras.")
        if mismatch := layout_mismatch(episode, task):
            raise InputError(f"it {mismatch}.")
        if not _is_plausible(episode, task):
            raise InputError("it holds values that no robot gives.")
        try:
            as_cropped(episode, task)
        except InputError:
            raise
        except Exception:  # OpenCV has many ways to fail on a picture.
            raise InputError("its whole frames cannot be read.") from None


def _is_plausible(episode: Episode, task: TaskSettings) -> bool:
    rewards = [a for a in (episode.rewards, episode.stage_rewards) if a is not None]
    numbers = [episode.actions, episode.tool_poses, *episode.state.values(), *rewards]
    if not all(array.dtype.kind == "f" and np.all(np.abs(array) < _HUGE) for array in numbers):
        return False
    quaternions = episode.tool_poses.reshape(-1, 7)[:, 3:]
    return (
        all(array.ndim == 1 for array in rewards)
        and np.allclose(np.linalg.norm(quaternions, axis=1), 1, atol=0.01)
        and episode.period_s == task.period_s
        and (episode.actor is None or is_actor_name(episode.actor))
    )
