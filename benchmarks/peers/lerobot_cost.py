"""What an update, an action and a step in replay cost LeRobot. `speed --lerobot` runs this."""

import json
import tempfile
import time
from collections.abc import Callable

import numpy as np
import torch
from lerobot_sac import STATE, LeRobotSac
from transformers import ResNetConfig, ResNetModel

_STEPS, _CRITIC_UPDATES = 300, 2  # As many for each update of the policy as ours.


def mean_ms(work: Callable[[], object], count: int) -> float:
    work()
    started_s = time.perf_counter()
    for _ in range(count):
        work()
    return (time.perf_counter() - started_s) / count * 1e3


def costs(shapes: dict[str, tuple], updates: int, **policy: object) -> dict[str, float]:
    rng, learner = (
        np.random.default_rng(0),
        LeRobotSac(shapes, 6, _STEPS, _CRITIC_UPDATES, **policy),
    )
    for step in range(2 * _STEPS):
        seen = {name: rng.random(shape, np.float32) for name, shape in shapes.items()}
        learner.add(step % 2 == 0, seen, rng.uniform(-1, 1, 6), 0.0, seen, False)
    replay = learner.online
    columns = [*replay.states.values(), replay.actions, replay.rewards, replay.dones]
    return {
        "update_ms": mean_ms(learner.update, updates) / _CRITIC_UPDATES,
        "action_ms": mean_ms(lambda: learner.act(seen), 100),
        "replay_bytes_a_step": sum(column[0].nbytes for column in columns),
    }


def main() -> None:
    torch.set_num_threads(1)
    frames = {f"observation.images.{name}": (3, 128, 128) for name in ("front", "back")}
    with tempfile.TemporaryDirectory() as folder:  # A ResNet-10 costs the same with any weights.
        config = ResNetConfig(depths=[1] * 4, hidden_sizes=[64, 128, 256, 512], layer_type="basic")
        ResNetModel(config).save_pretrained(folder)
        pixels = costs(frames | {STATE: (18,)}, 1, vision_encoder_name=folder)
    print(json.dumps({"pixels": pixels, "state": costs({STATE: (62,)}, 200)}))


if __name__ == "__main__":
    main()
