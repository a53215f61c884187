"""The control loop. Recording, training and evaluation all run their episodes here."""

import bisect
import uuid
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from robot_rl.core.episode import NO_WEIGHTS, End, Episode, Kind, Observation, Source
from robot_rl.core.errors import Interrupted, Stopped
from robot_rl.core.frozen_frames import StaleFrame
from robot_rl.core.protocols import ActionSource, Correcting, Fault, Operator, OperatorInput


class EpisodeEnv(Protocol):
    """What the loop needs of `RobotEnv` or `GymAdapter`."""

    name: str
    period_s: float
    action_size: int
    observation: Observation
    executed: np.ndarray  # The last action, as it was carried out.
    dense_reward: float  # The last step's reward, less a robot's reward for success.

    @property
    def fault(self) -> Fault | None: ...

    def wait_for_cycle(self) -> None: ...

    def allow_another_step(self) -> None: ...

    def step(self, action: np.ndarray) -> tuple:
        """The last item is a dict whose `end` says how the episode ended, if it did."""

    def hold(self) -> None: ...

    def stale_frames(self) -> list[StaleFrame]: ...

    def finish(self, episode: Episode) -> Episode:
        """Adds what only this environment knows."""


class _Step(NamedTuple):
    proposal: np.ndarray
    action: np.ndarray
    source: Source
    reward: float


def run_episode(
    env: EpisodeEnv,
    kind: Kind,
    policy: ActionSource | None = None,
    operator: Operator | None = None,
    after_step: Callable[[int], bool] = lambda steps: False,
) -> Episode | None:
    """Runs one episode, after a reset. `after_step` gets the step count, and returns True to abort.

    An interrupted step is left out, and so are steps with the repeated frames of a frozen camera.
    It returns None if no step is left. Nothing in here waits for the learner or a disk.
    """
    observations = [env.observation]
    steps: list[_Step] = []
    end: End | None = None
    stay, no_proposal = np.zeros(env.action_size), np.full(env.action_size, np.nan)
    stale: list[StaleFrame] = []
    base_actions: list[np.ndarray] = []
    if operator:
        operator.begin_episode()
    try:
        while end is None:
            proposal = policy.act(env.observation) if policy else no_proposal
            env.wait_for_cycle()
            given = operator.act(env.observation) if operator else OperatorInput()
            if given.end and given.action is None:
                end = given.end
                break
            source: Source = "policy"
            action = proposal
            if operator and (given.action is not None or policy is None):
                source, action = operator.source, stay if given.action is None else given.action
            if isinstance(policy, Correcting) and policy.base_action is not None:
                base_actions.append(policy.base_action)
                if source != "policy":
                    policy.replan()
            if source == "human":  # People are slower than the policy's time limit allows.
                env.allow_another_step()
            *_, info = env.step(action)
            steps.append(_Step(proposal.ravel(), env.executed, source, env.dense_reward))
            observations.append(env.observation)
            aborted = after_step(len(steps))
            end = info["end"] or given.end or ("abort" if aborted else None)
        fault = env.fault if end == "fault" else None
    except Interrupted as interruption:
        end, fault = "fault", Fault(str(interruption))
        stale += [interruption] if isinstance(interruption, StaleFrame) else []
    except Stopped:
        end, fault = "abort", None
    finally:
        env.hold()
    for error in stale + env.stale_frames():
        times_s = [seen.image_times_s[error.camera] for seen in observations]
        if (last := bisect.bisect_left(times_s, error.since_s)) < len(steps):
            del observations[last + 1 :], steps[last:]
            end, fault = "fault", Fault(str(error))
    if not steps:
        return None
    episode = Episode(
        id=uuid.uuid4().hex[:16],
        kind=kind,
        task=env.name,
        period_s=env.period_s,
        end=end,
        images=_stacked([seen.images for seen in observations]),
        image_times_s=_stacked([seen.image_times_s for seen in observations]),
        uncropped=_stacked([seen.uncropped for seen in observations]),
        state=_stacked([seen.state for seen in observations]),
        tool_poses=np.array([np.ravel([p.as_array() for p in o.tool_poses]) for o in observations]),
        proposals=np.array([step.proposal for step in steps], np.float32),
        actions=np.array([step.action for step in steps], np.float32),
        sources=np.array([step.source for step in steps]),
        weights_versions=np.full(len(steps), policy.version if policy else NO_WEIGHTS),
        rewards=np.array([step.reward for step in steps], np.float32),
        base_actions=np.array(base_actions[: len(steps)], np.float32) if base_actions else None,
        fault=fault.reason if fault else None,
        fault_is_terminal=bool(fault and fault.terminal),
    )
    return env.finish(episode)


def _stacked(frames: list[dict]) -> dict[str, np.ndarray]:
    return {name: np.array([frame[name] for frame in frames]) for name in frames[0]}
