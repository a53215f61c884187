"""Finds and checks the backbone's pretrained weights. Random ones are never used instead."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import safetensors

from robot_rl.core.errors import InputError
from robot_rl.core.state_dict import StateDict

if TYPE_CHECKING:
    from robot_rl.settings.schema.gym import GymVisionSettings
    from robot_rl.settings.schema.root import VisionSettings

MODEL = "timm/resnet18.a1_in1k"
_FILE = "model.safetensors"
_TENSORS = {2: 50, 4: 100}  # Up to that stage of a ResNet-18, without batch norm's counters.
_LOCAL_COPY = (
    f"Get {_FILE} from https://huggingface.co/{MODEL} and point at the local copy with "
    "vision.weights=PATH."
)


def load_backbone(
    vision: "VisionSettings | GymVisionSettings", stages: Literal[2, 4] = 2
) -> StateDict:
    """The backbone's weights. A user's own backbone is known only by its class and arguments."""
    if vision.trunk is None:
        return load_pretrained(vision.weights, stages)
    name = np.frombuffer(json.dumps(vision.trunk, sort_keys=True).encode(), np.uint8)
    return StateDict({"custom": name}, {"custom": vision.trunk})


def load_pretrained(local_copy: str | None, stages: Literal[2, 4] = 2) -> StateDict:
    """Reads a file or folder, or else the hub's copy. Stages beyond 2 lose the millimetres."""
    parts = ("conv1.", "bn1.", *(f"layer{stage + 1}." for stage in range(stages)))
    path = Path(local_copy) if local_copy else _download()
    if path.is_dir():
        path /= _FILE
    if not path.is_file():
        raise InputError(f"vision.weights: there is no file {path}. {_LOCAL_COPY}")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            names = [n for n in file.keys() if n.startswith(parts) and "num_batches" not in n]  # noqa: SIM118
            arrays = {name: file.get_tensor(name) for name in names}
    except (OSError, TypeError, safetensors.SafetensorError) as error:
        raise InputError(f"vision.weights: cannot read {path} ({error}). {_LOCAL_COPY}") from None
    last = arrays.get("layer2.1.conv2.weight")
    if len(arrays) != _TENSORS[stages] or last is None or last.shape != (128, 128, 3, 3):
        raise InputError(f"vision.weights: {path} does not hold a ResNet-18. {_LOCAL_COPY}")
    return StateDict(arrays, {})


def require_same_backbone(pretrained: StateDict, encoder: StateDict) -> None:
    if pretrained.sha256() != encoder.metadata["trunk_sha256"]:
        raise InputError(
            "the pretrained weights differ from those that this run was made with. "
            "Point at the original file with vision.weights=PATH."
        )


def _download() -> Path:
    import huggingface_hub  # Slow to import, and needless with a local copy.

    cached = huggingface_hub.try_to_load_from_cache(MODEL, _FILE)
    if isinstance(cached, str):
        return Path(cached)
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # It would log every retry.
    try:
        return Path(huggingface_hub.hf_hub_download(MODEL, _FILE))
    except Exception as error:  # The hub's client raises many unrelated types.
        raise InputError(
            f"cannot download the pretrained weights ({type(error).__name__}). {_LOCAL_COPY}"
        ) from None
