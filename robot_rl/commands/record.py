"""`record`: demonstrations and near misses, each saved as it ends."""

import contextlib
import dataclasses
import functools
import math
from collections import Counter
from typing import Any

import numpy as np

from robot_rl.actor.client import LearnerClient
from robot_rl.core.episode import Direction, Episode
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.log import log
from robot_rl.core.progress import Progress
from robot_rl.core.seeds import stream
from robot_rl.core.stopping import StopRequest
from robot_rl.data.disk import Disk
from robot_rl.data.episode_file import encode_episode
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.index import EpisodeIndex
from robot_rl.data.labels import update_review
from robot_rl.data.run_directory import RunDirectory
from robot_rl.devices.page_link import PageLink
from robot_rl.rollout.labelling import CALLS, EpisodeLabeller, NoReward
from robot_rl.rollout.listener import SessionListener
from robot_rl.rollout.session import RobotSession, open_session
from robot_rl.settings.schema.root import Settings
from robot_rl.transport.link import ActorEnd

_MAX_TRIES_FOR_A_SUCCESS = 15
_UPLOAD_TIMEOUT_S = 5.0
Take = tuple[Episode, np.ndarray]  # With whether each frame shows success.


def record(
    run: RunDirectory, settings: Settings, wanted: int, page: PageLink | None = None
) -> dict[str, Any]:
    """Adds to the run until it holds `wanted` successful demonstrations, in each direction."""
    disk = Disk(run.path, settings.min_free_mb)
    disk.wait_for_space()
    by_person, tally = settings.operator.person is not None, _Tally(run, settings, wanted)
    hold_steps, calls = (settings.record.hold_frames, CALLS) if by_person else (0, ("discard",))
    labeller = EpisodeLabeller(settings.record.settled_m, hold_steps, calls=calls)
    with (
        open_session(settings, page, labeller, tally, keeps_uncropped=True) as session,
        run.writing(),
        Progress("record", wanted) as progress,
    ):
        store = EpisodeStore(run.episodes_dir)
        tally.begin([e for e in store.without_images(settings.task) if not e.is_imported])
        demos = tally.demos
        run.remember(settings)
        recorder = (_ByPerson if by_person else _ByScript)(settings, session, len(demos))
        recorder.env.np_random = stream(settings.seed, "record scenes", len(demos))

        def keep(episode: Episode, labels: np.ndarray) -> None:
            store.save_labels(episode.id, labels, labelled_by=recorder.labelled_by)
            session.flush_label_updates()
            store.add(episode.id, encode_episode(episode))

        while tally.count() < wanted:
            disk.wait_for_space(session.waiting)
            session.reset(recorder.env)
            tally.direction = recorder.env.direction
            if take := recorder.take(tally.is_miss_due, tally.last_success):
                episode, labels = take
                disk.insist(functools.partial(keep, episode, labels), session.waiting)
                demos.append(episode.without_images())
                progress.update(tally.count(), tally.status()["tally"])
            if tally.count() >= wanted:
                session.await_corrections(until=lambda: tally.count() < wanted)
    return {
        "successes": tally.successes.total(),
        "near_misses": tally.near_misses.total(),
        "helped_resets": sum(episode.reset_helped for episode in demos),
    }


def upload_demos(run: RunDirectory, settings: Settings) -> None:
    """Uploads the demonstrations to a learner on another machine."""
    with ActorEnd(run.link_address(settings), settings.link.keys) as link, StopRequest() as stop:
        timeout_s = min(_UPLOAD_TIMEOUT_S, settings.link.timeout_s / 2)
        if LearnerClient(link, run, settings, stop.requested, None).upload_demos(timeout_s):
            log(f"The learner at {link.address} has the demonstrations.")
        elif not stop.requested():
            log(f"No learner answers at {link.address}. `robot-rl actor` will upload them.")


class _Tally(SessionListener):
    """Counts the demonstrations by their present labels."""

    def __init__(self, run: RunDirectory, settings: Settings, wanted: int) -> None:
        self._run, self._task, self._wanted = run, settings.task, wanted
        self._misses_per_success = settings.record.near_misses_per_success
        self.direction: Direction = "forward"  # Of the current episode.
        self.demos: list[Episode] = []
        self._index = EpisodeIndex(run)
        self._index.read_labels()
        self.count()

    def begin(self, episodes: list[Episode]) -> None:
        self.demos = [episode for episode in episodes if episode.kind == "demo"]
        for last in episodes[-1:]:
            is_success = self._index.labels.leaves_success(last)
            ended = last.ended("success" if is_success else "failure")
            self.first_direction = self._task.direction_after(ended)

    def save_label(self, episode_id: str, changes: dict[str, Any]) -> None:
        update_review(self._run, episode_id, changes)

    def while_still(self) -> None:
        self.count()  # Demonstrations may be dropped in Review meanwhile.

    def count(self) -> int:
        """Returns the successes of the direction that has fewest."""
        with contextlib.suppress(InputError):  # A mistake in a file is no reason to stop a robot.
            self._index.read_labels()
        labels = self._index.labels
        kept = [labels.effective(e) for e in self.demos if not labels.review(e.id).dropped]
        self.last_success = next((e for e in reversed(kept) if e.end == "success"), None)
        self.successes = Counter(e.direction for e in kept if e.end == "success")
        self.near_misses = Counter(e.direction for e in kept if e.end != "success")
        return min(self.successes[direction] for direction in self._task.directions)

    @property
    def is_miss_due(self) -> bool:
        due = math.floor((self.successes[self.direction] + 1) * self._misses_per_success)
        return self.near_misses[self.direction] < due

    def status(self) -> dict[str, Any]:
        wanted = self._wanted * len(self._task.directions)
        way = f"; now {self.direction}" if self._task.backward else ""
        return {
            "tally": f"{self.successes.total()}/{wanted} demonstrations, "
            f"{self.near_misses.total()} near misses{way}",
            "wants_near_miss": self.is_miss_due,
            # The two kinds take turns.
            "wants_final_pose": self.near_misses[self.direction] % 2 == 0,
        }


class _ByPerson:
    labelled_by = "operator"

    def __init__(self, settings: Settings, session: RobotSession, done: int) -> None:
        self._settings, self._session = settings.record, session
        self.env = session.env(NoReward())

    def take(self, near_miss: bool, last_success: Episode | None) -> Take | None:
        session, truth = self._session, self._session.rig.truth
        session.wait_for_touch(self.env)
        if (episode := session.run(self.env, "demo", "operator", None, session.person)) is None:
            return None
        labels = np.zeros(episode.steps + 1, bool)
        if episode.end == "success":
            labelled_at = max(1, episode.steps - self._settings.hold_frames)
            labels[min(labelled_at, episode.settled_frame(self._settings.settled_m)) :] = True
        elif episode.end != "failure":  # With no label, it may show a success for all we know.
            session.labeller.label_updates.append((episode.id, {"dropped": True}))
        if truth:
            episode = dataclasses.replace(episode, simulator_success=truth.succeeded())
        return episode, labels


class _ByScript:
    labelled_by = "simulator"

    def __init__(self, settings: Settings, session: RobotSession, done: int) -> None:
        from robot_rl.envs.sim.twin import SimulatorJudge  # A real rig loads no MuJoCo.

        assert session.rig.truth  # A real rig refuses scripted operators.
        self._settings, self._session, self._truth = settings, session, session.rig.truth
        self._judge = SimulatorJudge(self._truth, settings.record.hold_frames)
        self._rng = stream(settings.seed, "record operator", done)
        self._tries = 0
        self.env = session.env(self._judge)

    def take(self, near_miss: bool, last_success: Episode | None) -> Take | None:
        from robot_rl.envs.sim.operators import Demonstrator, NearMisser

        settings, labels = self._settings, self._judge.labels
        if self._tries == _MAX_TRIES_FOR_A_SUCCESS:
            raise RobotRlError(
                f"the scripted operator had no success in {self._tries} episodes. Check "
                "task.max_steps, task.limits and operator.scripted."
            )
        assert settings.operator.scripted
        role = NearMisser if near_miss else Demonstrator
        script = role(self._truth, settings.task, settings.operator.scripted, self._rng)
        if isinstance(script, NearMisser):
            script.demo = last_success
        operator = self._session.rig.scripted(script)
        if (episode := self._session.run(self.env, "demo", "simulator", None, operator)) is None:
            return None
        self._tries = 0 if episode.end == "success" else self._tries + 1
        labels = labels[: episode.steps + 1]  # A frozen camera takes steps off its end.
        if near_miss and episode.end == "abort" and any(labels[2:]):  # It stops just short.
            episode = episode.until(labels.index(True, 2) - 1)
            labels = labels[: episode.steps + 1]
        return dataclasses.replace(episode, simulator_success=labels[-1]), np.array(labels)
