"""A GPU must compute what the CPU does. Without one, these are skipped."""

import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from builders import settings
from robot_rl.agents.agent import Agent
from robot_rl.agents.config import for_robot
from robot_rl.agents.encoders import StateEncoder
from robot_rl.agents.replay_buffer import Batch
from robot_rl.vision import backbone
from robot_rl.vision.pretrained import load_pretrained


@pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU")
@pytest.mark.parametrize("stages", [2, 4])
def test_the_backbone(monkeypatch, stages):
    frames = np.random.default_rng(0).integers(256, size=(6, 128, 128, 3), dtype=np.uint8)
    on_gpu = backbone.Backbone(weights := load_pretrained(None, stages))(frames)
    monkeypatch.setattr(backbone, "best_device", lambda: torch.device("cpu"))
    assert on_gpu.is_cuda
    assert_allclose(on_gpu.cpu(), backbone.Backbone(weights)(frames), atol=1e-3)


@pytest.mark.skipif(jax.default_backend() == "cpu", reason="JAX finds no GPU")
def test_an_update():
    def losses():
        rng = np.random.default_rng(0)
        shapes = [(18,), (6,), (), (18,), (), (), (0,), (), ()]
        batches = Batch(*(rng.random((2, 256, *shape), "f4") for shape in shapes))
        agent = Agent(for_robot(settings()), StateEncoder(settings().task), rng)
        return [agent.update(batches, rng) for _ in range(3)][-1]

    with jax.default_device(jax.devices("cpu")[0]):
        on_cpu = losses()
    assert losses() == pytest.approx(on_cpu, rel=1e-3, abs=1e-4)
