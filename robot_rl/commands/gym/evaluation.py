"""`eval` of a Gymnasium run: the likeliest actions, on resets that training never had."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from robot_rl.agents.policy import policy_state_dict
from robot_rl.commands.gym.policy import Inputs, choose
from robot_rl.commands.gym.world import open_world
from robot_rl.commands.result_file import keep_result
from robot_rl.core.episode import Episode
from robot_rl.core.progress import Progress
from robot_rl.core.seeds import stream
from robot_rl.core.state_dict import under
from robot_rl.data.checkpoints import Checkpoint
from robot_rl.data.metrics import wilson_interval
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict
from robot_rl.settings.schema.gym import GymSettings
from robot_rl.vision.pretrained import load_backbone


def trials(
    run: RunDirectory, settings: GymSettings, checkpoint: Checkpoint, purpose: str
) -> Iterator[Episode]:
    """Without end."""
    actor, rng = under("actor", checkpoint.agent), stream(settings.seed, f"{purpose} scenes")
    with open_world(run, settings.task) as world:
        spaces = world.spaces
        trunk = load_backbone(settings.vision) if spaces.cameras else None
        inputs = Inputs(spaces, trunk, load_state_dict(run.encoder_file) if trunk else None)
        while True:
            yield world.play(
                rng,
                inputs.row,
                lambda row: choose(actor, spaces, row, None),
                version=checkpoint.updates,
            )


def evaluate(
    run: RunDirectory, settings: GymSettings, checkpoint: Checkpoint, count: int
) -> tuple[dict[str, Any], bool]:
    """The result, and whether it could be saved."""
    done: list[Episode] = []
    with Progress("eval", count) as progress:
        for trial in trials(run, settings, checkpoint, "evaluation"):
            done.append(trial.without_images())
            progress.update(len(done))
            if len(done) == count:
                break
    returns = [float(trial.rewards.sum()) for trial in done]
    cycles_s = [trial.steps * trial.period_s for trial in done if trial.simulator_success]
    result = {
        "episodes": count,
        "successes": len(cycles_s),
        "reports_success": any(trial.simulator_success is not None for trial in done),
        "interval": wilson_interval(len(cycles_s), count),
        "mean_return": float(np.mean(returns)),
        "return_std": float(np.std(returns)),
        "mean_cycle_s": float(np.mean(cycles_s)) if cycles_s else None,
        "peak_force_n": None,
        "judge": "environment",
        "steps": checkpoint.learned_steps,
        "robot_minutes": checkpoint.learned_steps * done[0].period_s / 60,
        "weights_sha256": policy_state_dict(checkpoint.agent, {}).sha256(),
    }
    ends = [
        {"end": t.end, "steps": t.steps, "return": r} for t, r in zip(done, returns, strict=True)
    ]
    return result, bool(keep_result(run, result | {"seed": settings.seed, "trials": ends}))
