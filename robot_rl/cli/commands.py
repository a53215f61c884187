"""Each command's work and words.

Imports are made inside the commands: a process loads only the frameworks that it uses, and
MuJoCo loads only after a working OpenGL back end has been found.
"""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from robot_rl.cli import summaries
from robot_rl.core.log import say
from robot_rl.core.settings import Settings
from robot_rl.runtime.run_directory import RunDirectory
from robot_rl.transport.ros import require_ros

Counts = Mapping[str, Any]


class Outcome(NamedTuple):
    json: dict[str, Any]
    text: str
    files: str = ""  # Where to look. With --json it goes to stderr.
    exit_code: int = 0


class Count(NamedTuple):
    """A whole number that one command takes, and the run does not remember."""

    default: int | None
    least: int
    help: str


@dataclass(frozen=True)
class Command:
    run: Callable[[RunDirectory, Settings, Counts], Outcome]
    summary: str
    example: str
    counts: Mapping[str, Count] = field(default_factory=dict)
    keys: tuple[str, ...] = ()  # The settings that its help explains.
    defaults: Mapping[str, str] = field(default_factory=dict)  # In place of the packaged ones.
    needs_run: bool = True


def _demo(run: RunDirectory, settings: Settings, counts: Counts) -> Outcome:
    from robot_rl.runtime.launcher import check_machine

    started_s = time.monotonic()
    check_machine(run, settings)
    say(_record(run, settings, {"episodes": counts["demos"]}).text)
    if not run.classifier_file.exists():
        say(_classifier(run, settings, {}).text)
    say(_train(run, settings, {}).text)
    result = _eval(run, settings, counts)
    whole = f"Run: {run.path} ({(time.monotonic() - started_s) / 60:.1f} minutes in all)"
    return result._replace(files="\n".join(filter(None, [result.files, _curve(run), whole])))


def _record(run: RunDirectory, settings: Settings, counts: Counts) -> Outcome:
    _choose_gl_backend()
    from robot_rl.runtime.recording import record

    result = record(run, settings, counts["episodes"])
    return Outcome(result, summaries.recording(result))


def _classifier(run: RunDirectory, settings: Settings, counts: Counts) -> Outcome:
    from robot_rl.runtime.reward_training import train_reward

    report = train_reward(run, settings)
    return Outcome(report, summaries.classifier(report))


def _train(run: RunDirectory, settings: Settings, counts: Counts) -> Outcome:
    from robot_rl.runtime.launcher import train

    result = train(run, settings)
    return Outcome(result, summaries.training(result), _curve(run))


def _learner(run: RunDirectory, settings: Settings, counts: Counts) -> Outcome:
    from robot_rl.runtime.learner import learn

    result = learn(run, settings)
    return Outcome(result, summaries.training(result))


def _actor(run: RunDirectory, settings: Settings, counts: Counts) -> Outcome:
    os.environ["JAX_PLATFORMS"] = "cpu"  # Leaves a GPU to the learner.
    from robot_rl.runtime.actor import act

    result = act(run, settings)
    return Outcome(result, f"The actor ran {result['episodes']} episodes, {result['steps']} steps.")


def _eval(run: RunDirectory, settings: Settings, counts: Counts) -> Outcome:
    os.environ["JAX_PLATFORMS"] = "cpu"  # The policy runs as it does on the actor.
    from robot_rl.runtime.evaluation import evaluate

    result, video = evaluate(run, settings, counts["episodes"])
    return Outcome(result, summaries.evaluation(result), f"Video: {video}")


def _info(run: RunDirectory, settings: Settings, counts: Counts) -> Outcome:
    from robot_rl.runtime.inspection import describe_episode, describe_run

    if counts["episode"] is None:
        result = describe_run(run)
        return Outcome(result, summaries.run(result, settings.task))
    result = describe_episode(run, counts["episode"])
    return Outcome(result, summaries.episode(result))


def _bridge(run: RunDirectory, settings: Settings, counts: Counts) -> Outcome:
    settings.rig.on_ros()
    require_ros()
    from robot_rl.controllers.bridge.server import serve

    serve(settings.rig)


def _twin(run: RunDirectory, settings: Settings, counts: Counts) -> Outcome:
    settings.rig.on_ros()
    require_ros()
    _choose_gl_backend()
    from robot_rl.envs.twin_node import pose_as_robot

    pose_as_robot(settings.task, settings.rig)
    raise KeyboardInterrupt  # Nothing else ends it.


def _doctor(run: RunDirectory, settings: Settings, counts: Counts) -> Outcome:
    from robot_rl.runtime.doctor.examination import examine

    findings = [vars(finding) for finding in examine(settings)]
    result = {"ok": all(finding["status"] != "fail" for finding in findings), "checks": findings}
    return Outcome(result, summaries.examination(result), exit_code=0 if result["ok"] else 1)


def _choose_gl_backend() -> None:
    from robot_rl.envs.gl import choose_gl_backend  # The bridge's light install has no Gymnasium.

    choose_gl_backend()


def _curve(run: RunDirectory) -> str:
    return f"Learning curve: {run.curve_file}" if run.curve_file.exists() else ""


_BUDGET = ("robot_minutes", "steps")
COMMANDS = {
    "demo": Command(
        _demo,
        "record, classifier, train and eval, in the twin",
        "seed=1",
        {
            "demos": Count(20, 3, "successful demonstrations to record"),
            "episodes": Count(100, 1, "evaluation trials"),
        },
        ("task", "agent", "seed", "pace", *_BUDGET, "vision.weights"),
        defaults={"robot_minutes": "6"},
        needs_run=False,
    ),
    "record": Command(
        _record,
        "record demonstrations, and near misses for the classifier",
        "run=runs/peg episodes=20",
        {"episodes": Count(20, 1, "record until the run holds this many successes")},
        ("task", "rig", "operator", "seed", "pace"),
    ),
    "classifier": Command(
        _classifier,
        "train and calibrate the reward classifier on the recording",
        "run=runs/peg classifier.confirm_frames=3",
        keys=("classifier.confirm_frames", "classifier.condition", "vision.weights", "seed"),
    ),
    "train": Command(
        _train,
        "run a learner and an actor up to a total budget; run it again to resume",
        "run=runs/peg robot_minutes=10 pace=realtime",
        keys=(
            *_BUDGET,
            "pace",
            "rig",
            "operator",
            "agent",
            "seed",
            "link.address",
            "vision.weights",
        ),
    ),
    "learner": Command(
        _learner,
        "the half of train that owns the run and learns",
        "run=runs/peg link.address=tcp://127.0.0.1:5555",
        keys=(*_BUDGET, "agent", "seed", "link.address"),
    ),
    "actor": Command(
        _actor,
        "the half of train that drives the arm; the learner sets the budget",
        "run=runs/peg link.address=tcp://127.0.0.1:5555",
        keys=("pace", "rig", "operator", "seed", "link.address", "vision.weights"),
    ),
    "eval": Command(
        _eval,
        "measure the latest checkpoint in unaided trials",
        "run=runs/peg episodes=100",
        {"episodes": Count(100, 1, "trials")},
        ("seed", "pace", "rig", "vision.weights"),
    ),
    "info": Command(
        _info,
        "list a run's episodes, or show one",
        "run=runs/peg episode=0",
        {"episode": Count(None, 0, "show this episode's steps; the oldest is 0")},
    ),
    "doctor": Command(
        _doctor,
        "check the machine and the cell, without moving or changing anything",
        "rig=fr3",
        keys=("rig", "task", "link.address"),
        needs_run=False,
    ),
    "bridge": Command(
        _bridge,
        "serve an arm on ROS 2 to the actor, within safety limits (rig=ros2_twin by default)",
        "rig=fr3",
        keys=("rig", "rig.bridge.address", "rig.ros.network.domain_id"),
        defaults={"rig": "ros2_twin"},
        needs_run=False,
    ),
    "twin": Command(
        _twin,
        "run the twin on ROS 2, posing as an FR3 with cameras",
        "rig.ros.network.domain_id=42",
        keys=("task", "rig.ros.network.domain_id"),
        defaults={"rig": "ros2_twin"},
        needs_run=False,
    ),
}
