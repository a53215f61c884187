"""An episode as an .npz file, which `numpy.load` opens without this package."""

import io
import json
import zipfile
import zlib
from pathlib import Path

import numpy as np

from robot_rl.core.bundle import prefixed, under
from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError, require_known_format

FORMAT_VERSION = 1
_FACTS = (
    "id",
    "kind",
    "task",
    "period_s",
    "end",
    "fault",
    "fault_is_terminal",
    "simulator_success",
)
_ARRAYS = ("tool_poses", "proposals", "actions", "sources", "weights_versions", "rewards")
_DAMAGE = (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error)


def encode_episode(episode: Episode) -> bytes:
    facts = {"format_version": FORMAT_VERSION} | {name: getattr(episode, name) for name in _FACTS}
    arrays = {
        "facts": np.array(json.dumps(facts)),
        **{name: getattr(episode, name) for name in _ARRAYS},
        **prefixed("state", episode.state),
        **prefixed("image_times_s", episode.image_times_s),
        **prefixed("images", episode.images),
    }
    content = io.BytesIO()
    # As numpy.savez_compressed does, but at the fastest level: the arm is waiting.
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    return content.getvalue()


def decode_episode(source: Path | bytes, *, images: bool = True) -> Episode:
    what = source if isinstance(source, Path) else "the episode"
    try:
        with (
            source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as stream,
            np.lib.npyio.NpzFile(stream, allow_pickle=False) as file,
        ):
            facts = dict(json.loads(str(file["facts"])))
            require_known_format(facts.get("format_version"), FORMAT_VERSION, what)
            fields = {name: facts[name] for name in _FACTS}
            fields.update({name: file[name] for name in _ARRAYS})
            return Episode(
                **fields,
                state=under("state", file),
                image_times_s=under("image_times_s", file),
                images=under("images", file) if images else {},
            )
    except _DAMAGE as error:
        raise InputError(f"{what} is damaged ({error}).") from None
