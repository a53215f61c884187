"""Online training makes a policy better at a task with a gripper."""

from builders import in_process, robot_rl
from robot_rl.cli.arguments import parse
from robot_rl.commands.trials import make_trials

KEYS = (
    "task=usb_pick_insert",
    "classifier.updates=100",
    "task.image_size_px=64",
    "record.near_misses_per_success=0",
    "vision.augmented_copies=0",
    "agent.keypoints.first_updates=400",
    "agent.keypoints.refit_updates=0",
    "agent.pretrain_updates=0",
    "record.check=false",
    "agent.hidden_sizes=[64,64]",
    "agent.batch_size=64",
    "agent.base_policy.refit_updates=400",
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


def test_a_policy_learns_to_pick_up_the_stick(tmp_path):
    run = f"run={tmp_path}"
    in_process("record", run, "episodes=10", *KEYS)
    in_process("classifier", run)
    assert in_process("learner", run, "steps=0")["updates"] == 0
    before = lifts(run)
    robot_rl("train", run, "steps=900")
    assert before <= 1 and lifts(run) >= TRIALS // 2
