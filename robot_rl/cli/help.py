"""The text of --help, made from the table of commands and the packaged configs."""

from robot_rl.cli.commands import COMMANDS
from robot_rl.settings.layers import GROUPS
from robot_rl.settings.packaged import choices

_KEYS = {
    "task": "what to learn; a file from teach, or one of",
    "task.id": "with task=gym, the Gymnasium environment; its agents are sac and redq",
    "wandb.project": "also log to Weights & Biases",
    "rig": "the arm and its controller; a file, or one of",
    "agent": "the learning algorithm",
    "operator": "who demonstrates and corrects",
    "seed": "of scenes, exploration and initial weights",
    "pace": "fast, or realtime to follow the wall clock, as a rig on ROS 2 always does",
    "robot_minutes": "the total of online practice at which to stop (10; demo: 6)",
    "steps": "the same budget in control steps",
    "init": "an earlier run, whose weights to start from",
    "reuse": "[RUN,...]: earlier runs, whose episodes to learn from too",
    "hydra/launcher": "submitit_local or submitit_slurm, in place of one job after another",
    "console": "true serves the console, as a person's operator= always does",
    "console.port": "(a free one)",
    "console.host": "(127.0.0.1)",
    "link.address": "tcp://HOST:PORT (on loopback, a port derived from the run's path)",
    "link.keys": "a folder from `robot-rl keys`, which a host beyond loopback needs",
    "link.actor_name": "in the figures for each robot (the machine's name)",
    "link.restarts": "how often a half that crashes is started again (3)",
    "rig.bridge.keys": "a folder from `robot-rl keys`, which a host beyond loopback needs",
    "rig.bridge.address": "tcp://HOST:PORT (127.0.0.1:5560; the twin: 5561)",
    "rig.ros.network.domain_id": "the ROS domain (ROS_DOMAIN_ID; the twin: 87)",
    "vision.weights": "a local copy of the pretrained trunk (downloaded)",
    "classifier.confirm_frames": "frames in a row that a success needs (2)",
    "classifier.condition": "such as '{field:tool_position_m,axis:z,high:0.06}'",
}


def overview() -> str:
    lines = [f"  {name:<12}{command.summary}" for name, command in COMMANDS.items()]
    return "\n".join(["commands:", *lines, "", "Start with: robot-rl demo"])


def command_help(name: str) -> str:
    command = COMMANDS[name]
    rows = {"run": "the run's directory" if command.needs_run else "a run to take settings from"}
    if name == "demo":
        rows["run"] = "the run's directory (a new one under runs/)"
    if name in ("bench", "completion"):
        del rows["run"]
    for key, option in command.options.items():
        rows[key] = option.help + ("" if option.default is None else f" ({option.default})")
    for key in command.keys:
        rows[key] = _KEYS[key] + (f": {', '.join(choices(key))}" if key in GROUPS else "")
    width = max(map(len, rows)) + 3
    lines = [f"  {key + '=':<{width}}{text}" for key, text in rows.items()]
    more = "Any key of a run's config.yaml can be set, as in agent.batch_size=128."
    example = f"example: robot-rl {name} {command.example}"
    return "\n".join(
        ["keys (with defaults):", *lines, "", *([more] if command.keys else []), example]
    )
