"""Applies the `imported` settings, which map an episode's arrays onto the task's."""

from collections.abc import Iterable, Mapping

import numpy as np

from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError
from robot_rl.settings.schema.exchange import FIELD_RULE, ZEROS, ImportedSettings


def mismatch(episode: Episode, problem: str) -> InputError:
    assert episode.origin
    return InputError(f"episode {episode.id}, imported from {episode.origin.source}, {problem}")


def camera_sources(episode: Episode, rules: ImportedSettings, wanted: Iterable[str]) -> dict:
    """Maps each of the task's camera names to the episode's."""
    present, sources = list(episode.image_times_s), {}
    for name in wanted:
        candidates = rules.cameras.get(name), name, name.replace("/", ".")
        if (found := next((each for each in candidates if each in present), None)) is None:
            raise mismatch(
                episode,
                f"has no camera {rules.cameras.get(name, name)}, only: "
                f"{', '.join(present) or 'none'}. Say which to use, as "
                f"imported.cameras.{name}=NAME.",
            )
        sources[name] = found
    return sources


def mapped_fields(
    episode: Episode, rules: ImportedSettings, sizes: Mapping[str, int]
) -> dict[str, np.ndarray]:
    """The task's state fields. If a rule's field is absent, the task's own name is tried."""
    found, state = {}, episode.state
    for name, size in sizes.items():
        rule = FIELD_RULE.fullmatch(rules.fields.get(name, name))
        if rule and rule["name"] in state:
            start = int(rule["start"] or 0)
            stop = int(rule["stop"] or start + 1) if rule["start"] else None
            rows = state[rule["name"]][:, start:stop]
            factors = [*map(float, (rule["factor"] or "1").strip("[]").split(","))]
            if len(factors) not in (1, rows.shape[1]):
                raise InputError(f"imported.fields.{name} needs one factor, or {rows.shape[1]}.")
            found[name] = rows * factors
        elif name in state:
            found[name] = state[name]
        elif rules.fields.get(name) == ZEROS:
            found[name] = np.zeros((episode.steps + 1, size))
        else:
            present = ", ".join(f"{each} ({rows.shape[1]})" for each, rows in state.items())
            raise mismatch(
                episode,
                f"has no field {rules.fields.get(name, name)}, only: {present or 'none'}. Say what "
                f"to use, as imported.fields.{name}='NAME[0:{size}]', or {ZEROS}.",
            )
        if (width := found[name].shape[1]) != size:
            raise mismatch(
                episode, f"gives {width} numbers for imported.fields.{name}, not {size}."
            )
    return {name: rows.astype(np.float32) for name, rows in found.items()}


def mapped_actions(episode: Episode, rules: ImportedSettings, size: int) -> np.ndarray:
    """The actions in the task's columns and scale, not yet clipped."""
    present = episode.actions.shape[1]
    columns = rules.action_columns or tuple(range(present))
    if len(columns) != size or any((column or 0) >= present for column in columns):
        raise mismatch(
            episode,
            f"has actions of {present} numbers, and the task's have {size}. Give "
            f"imported.action_columns, a list of {size}: each a column below {present}, or null.",
        )
    for key in ("action_scale", "action_offset"):
        if len(getattr(rules, key) or [0]) not in (1, size):
            raise InputError(f"imported.{key} must hold one number, or the task's {size}.")
    padded = np.pad(episode.actions, ((0, 0), (0, 1)))
    chosen = padded[:, [-1 if column is None else column for column in columns]]
    return chosen * (rules.action_scale or 1) + (rules.action_offset or 0)


def require_known_names(
    rules: ImportedSettings, cameras: Iterable[str], fields: Iterable[str]
) -> None:
    for group, names in (("cameras", list(cameras)), ("fields", list(fields))):
        for name in getattr(rules, group).keys() - names:
            raise InputError(
                f"imported.{group}.{name}: the task has only {', '.join(names) or 'none'}. "
                "The task's name comes first, and then the source's."
            )


def as_experience(episode: Episode) -> Episode | None:
    """The part of an episode that replay can use. A missing frame cannot be bootstrapped from."""
    if episode.origin is None:
        return episode
    if episode.origin.labelled:
        return None
    if episode.origin.last_frame_missing and not episode.is_terminal:
        return episode.until(episode.steps - 1) if episode.steps > 1 else None
    return episode
