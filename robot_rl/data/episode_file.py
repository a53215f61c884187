"""An episode as an .npz file, which `numpy.load` opens without this package."""

import contextlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from robot_rl.core.bundle import prefixed, under
from robot_rl.core.episode import End, Episode, Judge, Kind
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
_LATER_FACTS = ("judge", "direction", "reset_helped")  # A file may lack these,
_LATER_ARRAYS = ("success_probabilities", "stage_rewards")  # and these.
_ARRAYS = ("tool_poses", "proposals", "actions", "sources", "weights_versions", "rewards")
_COMMENT_MARK, _MOST_COMMENT_BYTES = b"robot-rl outline 1 ", 16_000
_DAMAGE = (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error)


class Outline(NamedTuple):
    """As much of an episode as a list or a plot of thousands needs."""

    id: str
    kind: Kind
    period_s: float
    end: End
    judge: Judge | None
    steps: int
    human_steps: int
    success_probabilities: list[float] | None


def encode_episode(episode: Episode) -> bytes:
    facts = {name: getattr(episode, name) for name in (*_FACTS, *_LATER_FACTS, "crops")}
    arrays = {
        "facts": np.array(json.dumps({"format_version": FORMAT_VERSION} | facts)),
        **{name: getattr(episode, name) for name in _ARRAYS},
        **prefixed("state", episode.state),
        **prefixed("image_times_s", episode.image_times_s),
        **prefixed("images", episode.images),
        **prefixed("uncropped", episode.uncropped),
    }
    arrays |= {name: a for name in _LATER_ARRAYS if (a := getattr(episode, name)) is not None}
    content = io.BytesIO()
    # As numpy.savez_compressed does, but at the fastest level: the arm is waiting.
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
        outline = json.dumps(_outline(facts, arrays)._asdict()).encode()
        if len(outline) <= _MOST_COMMENT_BYTES:
            archive.comment = _COMMENT_MARK + outline
    return content.getvalue()


def decode_episode(source: Path | bytes, *, images: bool = True) -> Episode:
    with _opened(source) as (file, facts):
        fields = {name: facts[name] for name in _FACTS}
        fields.update({name: file[name] for name in _ARRAYS})
        fields.update({name: facts[name] for name in _LATER_FACTS if name in facts})
        fields.update({name: file.get(name) for name in _LATER_ARRAYS})
        return Episode(
            **fields,
            state=under("state", file),
            image_times_s=under("image_times_s", file),
            images=under("images", file) if images else {},
            crops={name: tuple(crop) for name, crop in dict(facts.get("crops", {})).items()},
            uncropped=under("uncropped", file) if images else {},
        )


def decode_outline(path: Path) -> Outline:
    """From the archive's comment if it has one, which is far faster than opening it."""
    with contextlib.suppress(OSError, ValueError, TypeError), path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _MOST_COMMENT_BYTES - len(_COMMENT_MARK)))
        return Outline(**json.loads(file.read().rpartition(_COMMENT_MARK)[2]))
    with _opened(path) as (file, facts):
        return _outline(facts, file)


def _outline(facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Outline:
    sources, scores = arrays["sources"], arrays.get("success_probabilities")
    return Outline(
        **{name: facts[name] for name in ("id", "kind", "period_s", "end")},
        judge=facts.get("judge"),
        steps=len(sources),
        human_steps=int((sources != "policy").sum()),
        success_probabilities=None if scores is None else scores.astype(float).round(3).tolist(),
    )


@contextlib.contextmanager
def _opened(source: Path | bytes) -> Iterator[tuple[Any, dict[str, Any]]]:
    what = source if isinstance(source, Path) else "the episode"
    try:
        with (
            source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as stream,
            np.lib.npyio.NpzFile(stream, allow_pickle=False) as file,
        ):
            facts = dict(json.loads(str(file["facts"])))
            require_known_format(facts.get("format_version"), FORMAT_VERSION, what)
            yield file, facts
    except _DAMAGE as error:
        raise InputError(f"{what} is damaged ({error}).") from None
