"""Online training makes a policy better at a task with a gripper."""

from builders import in_process, robot_rl
from robot_rl.cli.arguments import parse
from robot_rl.commands.trials import make_trials

# The scripted operator labels the successes, so no classifier is needed.
KEYS = (
    "task=usb_pick_insert",
    "task.reward.classifier=false",
    "task.reward.key=true",
    "task.image_size_px=64",
    "record.near_misses_per_success=0",
    "vision.augmented_copies=0",
    "agent.keypoints.first_updates=400",
    "agent.keypoints.refit_updates=0",
    "agent.gripper.pretrain_updates=0",
    "agent.hidden_sizes=[64,64]",
    "agent.batch_size=64",
    "agent.updates_per_step=1",
    "agent.learning_rate=2e-3",
)
TRIALS = 8


def lifts(run):
    """In how many autonomous trials the policy grasps the stick and lifts it, within 5 s."""
    call, count = parse(["eval", run]), 0
    trials = make_trials(call.run, call.settings, "evaluation", TRIALS, None, best=False)
    with trials.open(None):
        for _ in range(TRIALS):
            trials.reset()
            rewards = []
            trials.take(
                lambda steps, seen=rewards: seen.append(trials._env.dense_reward) or steps >= 50
            )
            count += any(rewards)
    return count


def test_a_policy_learns_to_pick_up_the_stick(tmp_path):
    run = f"run={tmp_path}"
    in_process("record", run, "episodes=12", *KEYS, *__import__("os").environ.get("K", "").split())
    assert in_process("learner", run, "steps=0")["updates"] == 0
    before = lifts(run)
    robot_rl("train", run, "steps=900")
    print("LIFTS", before, after := lifts(run))
    assert before <= 1 and after >= TRIALS // 2
