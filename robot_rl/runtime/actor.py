"""`actor`: practises with the learner's latest weights, and sends it each episode."""

import dataclasses
import functools
import gc
from collections.abc import Callable
from typing import Any

import numpy as np

from robot_rl.core.log import say
from robot_rl.core.protocols import Operator
from robot_rl.core.settings import Settings
from robot_rl.core.stopping import StopRequest
from robot_rl.envs.rig import Rig
from robot_rl.envs.robot_env import RobotEnv
from robot_rl.reward_classifiers.reward import ClassifierReward
from robot_rl.runtime.camera_policy import CameraPolicy
from robot_rl.runtime.features import LiveFeatures
from robot_rl.runtime.loop import run_episode
from robot_rl.runtime.rigs import open_rig
from robot_rl.runtime.run_directory import RunDirectory
from robot_rl.runtime.seeds import stream
from robot_rl.runtime.uplink import Uplink
from robot_rl.transport.link import ActorEnd
from robot_rl.vision.encoder import Encoder
from robot_rl.vision.pretrained import load_pretrained


def act(run: RunDirectory, settings: Settings) -> dict[str, Any]:
    with (
        ActorEnd(run.link_address(settings)) as link,
        StopRequest() as stop,
        open_rig(settings, stop.requested) as rig,
    ):
        actor = Actor(settings, rig)
        if not stop.has_launcher:
            say(f"Waiting for the learner at {link.address}.")
        uplink = Uplink(link, settings, run.outbox_dir, stop.requested)
        try:
            if uplink.join():
                actor.practise(uplink, stop.requested)
            uplink.leave()
        finally:
            uplink.flush()
    return actor.summary()


class Actor:
    def __init__(self, settings: Settings, rig: Rig) -> None:
        self._settings, self._rig = settings, rig
        self._pretrained = load_pretrained(settings.vision.weights)
        self._episodes = self._steps = 0
        self._periods_s: list[float] = []

    def practise(self, uplink: Uplink, stop: Callable[[], bool]) -> None:
        settings, truth, welcome = self._settings, self._rig.truth, uplink.welcome
        scenes, exploration, hand = (
            stream(settings.seed, purpose, uplink.steps_done, welcome.actor_number)
            for purpose in ("online scenes", "exploration", "online operator")
        )
        features = LiveFeatures(Encoder(self._pretrained, welcome.encoder), settings.task.cameras)
        reward = ClassifierReward(welcome.classifier, features)
        env = self._rig.env(reward)
        env.np_random = scenes
        operator = _supervisor(settings, self._rig, hand)
        # Compile now, with the arm at rest, or the first control step would take a second.
        observation = env.peek()
        CameraPolicy(uplink.weights.policy, 0, features, exploration).act(observation)
        reward.succeeded(observation)
        features.take()
        gc.freeze()  # A full collection of JAX's and PyTorch's objects would cost a control step.

        while uplink.steps_left > 0 and not stop():
            env.reset()
            if settings.realtime:
                uplink.take_newest_weights()
            else:
                uplink.wait_for_learner()
            if uplink.steps_left <= 0 or stop():
                break
            weights = uplink.weights
            policy = CameraPolicy(weights.policy, weights.version, features, exploration)
            after_step = functools.partial(self._after_step, env, uplink.steps_left, stop)
            episode = run_episode(env, "online", policy, operator, after_step)
            seen = features.take()
            if episode is None:
                continue
            if truth:
                episode = dataclasses.replace(episode, simulator_success=truth.succeeded())
            uplink.upload(episode, seen)
            self._episodes += 1
            self._steps += episode.steps

    def summary(self) -> dict[str, Any]:
        periods_ms = None
        if self._periods_s:
            values = np.percentile(self._periods_s, [50, 99, 100]) * 1e3
            periods_ms = dict(zip(("median", "p99", "max"), values.round(1).tolist(), strict=True))
            off_s = np.abs(np.array(self._periods_s) - self._settings.task.period_s)
            periods_ms["share_within_10_ms"] = float(np.mean(off_s <= 0.01))
        return {"episodes": self._episodes, "steps": self._steps, "control_period_ms": periods_ms}

    def _after_step(
        self, env: RobotEnv, steps_left: int, stop: Callable[[], bool], steps: int
    ) -> bool:
        if steps > 1:
            self._periods_s.append(env.commanded_at_s - self._commanded_at_s)
        self._commanded_at_s: float = env.commanded_at_s
        return steps >= steps_left or stop()


def _supervisor(settings: Settings, rig: Rig, hand: np.random.Generator) -> Operator | None:
    if settings.operator.scripted is None or rig.truth is None:
        return None
    from robot_rl.envs.peg_operator import Supervisor  # A real rig loads no MuJoCo.

    return Supervisor(rig.truth, settings.task, settings.operator.scripted, hand)
