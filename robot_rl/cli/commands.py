"""The table of commands: what each is for, what it needs, and the keys that it takes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple

from robot_rl.cli import completion, handlers
from robot_rl.cli.handlers import CommandResult, Options
from robot_rl.commands.checks.needs import ACTOR, CLASSIFIER, EVAL, LEARNER, RECORD, TRAIN, Need
from robot_rl.core.actions import ArmName
from robot_rl.core.episode import Judge
from robot_rl.data.run_directory import RunDirectory
from robot_rl.settings.schema import types as t


class Option(NamedTuple):
    """A key that one command takes, and the run does not remember."""

    default: Any
    kind: Any
    help: str


@dataclass(frozen=True)
class Command:
    run: Callable[[RunDirectory, Any, Options], CommandResult]  # Any is either kind of settings.
    summary: str
    example: str
    options: Mapping[str, Option] = field(default_factory=dict)
    keys: tuple[str, ...] = ()  # The settings that its help explains.
    defaults: Mapping[str, str] = field(default_factory=dict)  # In place of the packaged ones.
    needs: Need = Need.NOTHING
    needs_run: bool = True
    creates_run: bool = False
    is_worker: bool = False  # One of the two processes of `train`.
    is_read_only: bool = False  # It also opens a run whose sizes are over the limits.
    takes_gym: bool = False  # It also works with task=gym.


_BUDGET, _LINK = ("robot_minutes", "steps"), ("link.address", "link.keys")
_LEARNER_KEYS = (*_BUDGET, "task", "agent", "init", "reuse", "base.path", "seed", *_LINK)
_ROBOT_KEYS = ("seed", "pace", "rig", "operator", "vision.weights", "console")
_DEMOS = Option(20, Annotated[int, t.Range(3)], "successful demonstrations to record")
_TRIALS = Option(100, t.PositiveCount, "trials in an evaluation")
_CHECKPOINT = Literal["latest", "best"]
COMMANDS: dict[str, Command] = {
    "demo": Command(
        handlers.demo,
        "record, classifier, train and eval, in the simulator",
        "seed=1",
        {"demos": _DEMOS, "episodes": _TRIALS},
        ("task", "agent", "seed", "pace", *_BUDGET, "vision.weights"),
        defaults={"robot_minutes": "2"},
        needs=RECORD | TRAIN | EVAL | Need.SIMULATOR,
        needs_run=False,
        creates_run=True,
    ),
    "preview": Command(
        handlers.preview,
        "show a task in the simulator, and how often its scripted operator succeeds",
        "task=my_task.yaml",
        {
            "to": Option(None, str, "write pictures to this folder (with no display: preview)"),
            "episodes": Option(10, t.Count, "attempts by the scripted operator"),
        },
        ("task", "seed"),
        needs=Need.RIG | Need.SIMULATOR,
        needs_run=False,
    ),
    "teach": Command(
        handlers.teach,
        "set up a task by jogging the arm from the browser, and save it as a file",
        "to=my_task.yaml",
        {"to": Option(None, str, "the file to save (the one given as task=, or task.yaml)")},
        ("task", "rig", "operator", "console.port"),
        defaults={"operator": "keyboard"},
        needs=Need.RIG | Need.DEVICES,
        needs_run=False,
    ),
    "record": Command(
        handlers.record,
        "record demonstrations, and near misses for the classifier",
        "run=runs/peg episodes=20",
        {"episodes": Option(20, t.PositiveCount, "successes that the run should hold, each way")},
        ("task", "rig", "operator", "seed", "pace", "console"),
        needs=RECORD,
        creates_run=True,
    ),
    "classifier": Command(
        handlers.classifier,
        "train and calibrate the reward classifier on the recording",
        "run=runs/peg classifier.confirm_frames=3",
        {},
        ("task", "classifier.confirm_frames", "classifier.condition", "vision.weights", "seed"),
        needs=CLASSIFIER,
    ),
    "pretrain": Command(
        handlers.pretrain,
        "offline RL on the run's episodes, failures included, with no robot; train goes on from it",
        "run=runs/peg",
        keys=("task", "agent.offline_updates", "reuse", "base.path", "seed", "vision.weights"),
        needs=Need.BACKBONE | Need.EARLIER_RUNS,
    ),
    "train": Command(
        handlers.train,
        "run a learner and an actor up to a total budget; run it again to resume",
        "run=runs/peg robot_minutes=10 pace=realtime",
        keys=(*_LEARNER_KEYS, "link.restarts", *_ROBOT_KEYS[1:], "task.id", "wandb.project"),
        needs=TRAIN,
        takes_gym=True,
    ),
    "learner": Command(
        handlers.learner,
        "the process of train that owns the run and updates the policy",
        "run=runs/peg link.address=tcp://127.0.0.1:5555",
        keys=_LEARNER_KEYS,
        needs=LEARNER,
        is_worker=True,
    ),
    "actor": Command(
        handlers.actor,
        "the process of train that drives the arm; the learner sets the budget",
        "run=runs/peg link.address=tcp://127.0.0.1:5555",
        keys=(*_ROBOT_KEYS, *_LINK, "link.actor_name"),
        needs=ACTOR,
        is_worker=True,
    ),
    "eval": Command(
        handlers.evaluate,
        "measure a checkpoint's autonomous success rate",
        "run=runs/peg episodes=100",
        {
            "episodes": _TRIALS,
            "judge": Option(
                None, Judge, "simulator, operator (on a real rig), classifier, pose or custom"
            ),
            "ended_by": Option(
                None,
                Literal["classifier"],
                "classifier: it ends each trial, as on a robot, and the simulator scores it",
            ),
            "checkpoint": Option("latest", _CHECKPOINT, "latest, or the best in online training"),
        },
        _ROBOT_KEYS,
        needs=EVAL,
        takes_gym=True,
    ),
    "import": Command(
        handlers.import_,
        "add SERL's or HIL-SERL's pickles, or a LeRobot data set, to a run",
        "source=demo_data run=runs/ram",
        {
            "source": Option(None, str, "a pickle, a folder of them, or a data set's folder"),
            "size_px": Option(256, Annotated[int, t.Range(32)], "larger frames are shrunk to this"),
            "frames": Option(
                None,
                Literal["success", "failure"],
                "success or failure: the label of a classifier's pickle (from its name)",
            ),
            "all_succeeded": Option(False, t.Flag, "true, for demonstrations that have no rewards"),
            "success_reward": Option(
                None, t.Number, "the lowest final reward of a success, if the source has no flag"
            ),
            "columns": Option(
                {}, dict[str, str], "columns under other names: {action:NAME,reward:NAME}"
            ),
            "leave_out": Option([], t.Items[t.Text], "cameras or columns not to import: [side]"),
            "as_found": Option(False, t.Flag, "true takes an incomplete data set's whole episodes"),
        },
        creates_run=True,
        takes_gym=True,
    ),
    "export": Command(
        handlers.export,
        "save episodes or rollouts for LeRobot, an episode as MP4, or the policy",
        "run=runs/peg format=policy to=peg_policy",
        {
            "to": Option(None, str, "a new folder, or a file that ends in .mp4"),
            "format": Option(None, Literal["lerobot", "mp4", "policy"], "lerobot, mp4 or policy"),
            "episodes": Option(
                None, Literal["all", "demos", "successes"], "lerobot: all, demos or successes (all)"
            ),
            "rollouts": Option(
                None, t.PositiveCount, "lerobot: run the policy for this many new successes instead"
            ),
            "episode": Option(None, t.Count, "mp4: which one (0, the oldest)"),
            "judge": Option(None, Judge, "the success source of rollouts, as in eval"),
            "checkpoint": Option(None, _CHECKPOINT, "latest or best (latest)"),
        },
        ("seed", "rig", "operator", "vision.weights"),
        needs=Need.POLICY_EXPORT,
        is_read_only=True,
        takes_gym=True,
    ),
    "bench": Command(
        handlers.bench,
        "train and evaluate every combination of keys in the simulator, and report",
        "task=peg_insert,pcb_insert seed=1,2,3 minutes=[2,5]",
        {
            "to": Option("runs/bench", str, "the folder; run it again to go on, or to add to it"),
            "minutes": Option([10], t.Items[t.NonNegative], "robot minutes at which to evaluate"),
            "demos": _DEMOS,
            "episodes": _TRIALS,
            "report": Option(False, t.Flag, "true only rebuilds the table and the plot"),
        },
        ("task", "seed", "agent", "operator", "init", "reuse", "hydra/launcher"),
        needs_run=False,
    ),
    "console": Command(
        handlers.console,
        "show a run's progress and episodes in the browser, or compare several runs",
        "run=runs/peg",
        keys=("console.port", "console.host"),
        is_read_only=True,
    ),
    "info": Command(
        handlers.info,
        "list a run's episodes, or show one",
        "run=runs/peg episode=0",
        {
            "episode": Option(None, t.Count, "show this episode's steps; the oldest is 0"),
            "verify": Option(False, t.Flag, "true reads every file, and checks its checksum"),
        },
        is_read_only=True,
        takes_gym=True,
    ),
    "keys": Command(
        handlers.keys,
        "make the keys that a link beyond this machine needs",
        "to=keys name=robot2",
        {
            "to": Option("keys", str, "the folder; run it again to add an actor to it"),
            "name": Option("client", str, "the name of the actor's key"),
        },
        needs_run=False,
    ),
    "completion": Command(
        lambda run, settings, options: completion.command(options["shell"], COMMANDS),
        "print the script with which a shell completes commands and keys",
        "shell=bash",
        {"shell": Option("bash", Literal["bash", "zsh"], "bash or zsh")},
        needs_run=False,
    ),
    "doctor": Command(
        handlers.doctor,
        "check the machine and the robot, without moving or changing anything",
        "rig=fr3",
        keys=("rig", "task", *_LINK),
        needs=Need.DEVICES,
        needs_run=False,
    ),
    "bridge": Command(
        handlers.bridge,
        "serve an arm on ROS 2 to the actor, within safety limits (rig=ros2_twin by default)",
        "rig=fr3",
        {"arm": Option("first", ArmName, "first, or second: the one that rig.second_arm names")},
        keys=("rig", "rig.bridge.address", "rig.bridge.keys", "rig.ros.network.domain_id"),
        defaults={"rig": "ros2_twin"},
        needs_run=False,
    ),
    "twin": Command(
        handlers.twin,
        "run the simulator on ROS 2, posing as an FR3 with cameras",
        "rig.ros.network.domain_id=42",
        keys=("task", "rig.ros.network.domain_id"),
        defaults={"rig": "ros2_twin"},
        needs=Need.RIG | Need.SIMULATOR,
        needs_run=False,
    ),
}
