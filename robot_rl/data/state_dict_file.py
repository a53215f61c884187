"""A `StateDict` on disk: a safetensors file, with the metadata as JSON in its header."""

import json
from pathlib import Path

import safetensors
import safetensors.numpy

from robot_rl.core.errors import Damaged, require_known_format
from robot_rl.core.files import json_crc32, write_atomically
from robot_rl.core.state_dict import StateDict

FORMAT_VERSION = 1


def save_state_dict(path: Path, state_dict: StateDict) -> None:
    header = {
        "format_version": FORMAT_VERSION,
        "sha256": state_dict.sha256(),
        "facts": state_dict.metadata,
        "facts_crc32": json_crc32(state_dict.metadata),
    }
    # safetensors writes raw memory, so a transposed view would be saved scrambled.
    arrays = {name: array.copy(order="C") for name, array in state_dict.arrays.items()}
    write_atomically(path, safetensors.numpy.save(arrays, {"robot_rl": json.dumps(header)}))


def load_state_dict(path: Path) -> StateDict:
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            header = dict(json.loads((file.metadata() or {})["robot_rl"]))
            require_known_format(header.get("format_version"), FORMAT_VERSION, path)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            state_dict = StateDict(arrays, header["facts"])
    except (OSError, KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise Damaged(path, error) from None
    metadata_matches = header.get("facts_crc32") == json_crc32(state_dict.metadata)
    if state_dict.sha256() != header.get("sha256") or not metadata_matches:
        raise Damaged(path, "it does not match its checksum")
    if not state_dict.is_finite():
        raise Damaged(path, "it holds numbers that are not finite")
    return state_dict
