"""Each agent learns a task with a gripper."""

import pytest

from builders import in_process, robot_rl
from robot_rl.cli.arguments import parse
from robot_rl.commands.trials import make_trials

KEYS = (
    "task=usb_pick_insert",
    "classifier.updates=100",
    "task.image_size_px=64",
    "record.near_misses_per_success=0",
    "record.check=false",
    "vision.augmented_copies=0",
    "agent.keypoints.first_updates=400",
    "agent.keypoints.refit_updates=0",
    "agent.hidden_sizes=[64,64]",
    "agent.batch_size=64",
)
RLPD = (
    "agent=rlpd",
    "agent.gripper.pretrain_updates=0",
    "agent.updates_per_step=1",
    "agent.learning_rate=2e-3",
)
TRIALS = 6


def lifts(run):
    """In how many autonomous trials the policy lifts the stick, which earns a stage's reward."""
    call, count = parse(["eval", run]), 0
    trials = make_trials(call.run, call.settings, "evaluation", TRIALS, None, best=False)
    with trials.open(None):
        for _ in range(TRIALS):
            trials.reset()
            trials.take(lambda steps: steps >= 50)
            count += trials._env.observation.state["stages_paid"][0] > 0
    return count


def recorded(folder, *keys):
    in_process("record", f"run={folder}", *KEYS, *keys)
    in_process("classifier", f"run={folder}")
    return f"run={folder}"


def test_the_default_agent_learns_to_pick_up_the_stick(tmp_path):
    run = recorded(tmp_path, "episodes=15", "agent.pretrain_updates=1200")
    robot_rl("train", run, "steps=500")
    assert lifts(run) >= TRIALS // 2


@pytest.mark.slow
def test_rlpd_learns_it_online(tmp_path):
    run = recorded(tmp_path, "episodes=10", *RLPD)
    assert in_process("learner", run, "steps=0")["updates"] == 0
    before = lifts(run)
    robot_rl("train", run, "steps=900")
    assert before <= 1 and lifts(run) >= TRIALS // 2
