"""The control loop. Recording, training and evaluation all run their episodes here."""

import bisect
import uuid
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robot_rl.core.episode import NO_WEIGHTS, End, Episode, Kind, Observation, Source
from robot_rl.core.errors import Interrupted, Stopped
from robot_rl.core.frozen_frames import StaleFrame
from robot_rl.core.protocols import Fault, Operator, OperatorInput, Policy
from robot_rl.envs.robot_env import RobotEnv


class _Step(NamedTuple):
    proposal: np.ndarray
    action: np.ndarray
    source: Source
    stage_reward: float


def run_episode(
    env: RobotEnv,
    kind: Kind,
    policy: Policy | None = None,
    operator: Operator | None = None,
    after_step: Callable[[int], bool] = lambda steps: False,
) -> Episode | None:
    """Runs from a reset to an end. `after_step` gets the count, and returns True to abort.

    An interrupted step is left out, so there is no episode if it was the first. So are the steps
    that a frozen camera filled with repeats before it was found out.
    Nothing in here waits on the learner or a disk.
    """
    observations = [env.observation]
    steps: list[_Step] = []
    end: End | None = None
    stay, no_proposal = np.zeros(env.layout.size), np.full(env.layout.size, np.nan)
    stale: list[StaleFrame] = []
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
            if source == "human":  # People are slower than the policy's time limit.
                env.allow_another_step()
            *_, info = env.step(action)
            steps.append(_Step(proposal, env.executed, source, env.stage_reward))
            observations.append(env.observation)
            aborted = after_step(len(steps))
            end = info["end"] or given.end or ("abort" if aborted else None)
        fault = env.arms.fault if end == "fault" else None
    except Interrupted as interruption:
        end, fault = "fault", Fault(str(interruption))
        stale += [interruption] if isinstance(interruption, StaleFrame) else []
    except Stopped:
        end, fault = "abort", None
    finally:
        env.arms.hold()
    for error in stale + env.stale_frames():
        times_s = [seen.image_times_s[error.camera] for seen in observations]
        if (last := bisect.bisect_left(times_s, error.since_s)) < len(steps):
            del observations[last + 1 :], steps[last:]
            end, fault = "fault", Fault(str(error))
    version = policy.version if policy else NO_WEIGHTS
    return _episode(env, kind, end, fault, observations, steps, version) if steps else None


def _episode(
    env: RobotEnv,
    kind: Kind,
    end: End,
    fault: Fault | None,
    seen: list[Observation],
    steps: list[_Step],
    version: int,
) -> Episode:
    cameras = env.task.cameras
    stage_rewards = np.array([step.stage_reward for step in steps], np.float32)
    return Episode(
        id=uuid.uuid4().hex[:16],
        kind=kind,
        task=env.task.name,
        period_s=env.task.period_s,
        end=end,
        images={name: np.stack([o.images[name] for o in seen]) for name in cameras},
        image_times_s={name: np.array([o.image_times_s[name] for o in seen]) for name in cameras},
        state={name: np.stack([o.state[name] for o in seen]) for name in seen[0].state},
        tool_poses=np.array([np.hstack([pose.as_array() for pose in o.tool_poses]) for o in seen]),
        proposals=np.array([step.proposal for step in steps], np.float32),
        actions=np.array([step.action for step in steps], np.float32),
        sources=np.array([step.source for step in steps]),
        weights_versions=np.full(len(steps), version),
        rewards=stage_rewards,
        fault=fault.reason if fault else None,
        fault_is_terminal=bool(fault and fault.terminal),
        crops=dict(env.task.crops),
        uncropped={name: np.array([o.uncropped[name] for o in seen]) for name in seen[0].uncropped},
        direction=env.direction,
        stage_rewards=stage_rewards if env.task.reward.stages else None,
        reset_helped=env.reset_helped,
    ).ended(end)
