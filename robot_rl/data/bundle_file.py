"""A `Bundle` on disk: a safetensors file, with the facts as JSON in its header."""

import json
from pathlib import Path

import safetensors
import safetensors.numpy

from robot_rl.core.bundle import Bundle
from robot_rl.core.errors import Damaged, require_known_format
from robot_rl.core.files import json_crc32, write_atomically

FORMAT_VERSION = 1


def save_bundle(path: Path, bundle: Bundle) -> None:
    header = {"format_version": FORMAT_VERSION, "sha256": bundle.sha256(), "facts": bundle.facts}
    header["facts_crc32"] = json_crc32(bundle.facts)
    # safetensors writes raw memory, so a transposed view would be saved scrambled.
    arrays = {name: array.copy(order="C") for name, array in bundle.arrays.items()}
    write_atomically(path, safetensors.numpy.save(arrays, {"robot_rl": json.dumps(header)}))


def load_bundle(path: Path) -> Bundle:
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            header = dict(json.loads((file.metadata() or {})["robot_rl"]))
            require_known_format(header.get("format_version"), FORMAT_VERSION, path)
            bundle = Bundle({name: file.get_tensor(name) for name in file.keys()}, header["facts"])  # noqa: SIM118
    except (OSError, KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise Damaged(path, error) from None
    facts_match = header.get("facts_crc32") in (None, json_crc32(bundle.facts))
    if bundle.sha256() != header.get("sha256") or not facts_match:
        raise Damaged(path, "it does not match its checksum")
    if not bundle.is_finite():
        raise Damaged(path, "it holds numbers that are not finite")
    return bundle
