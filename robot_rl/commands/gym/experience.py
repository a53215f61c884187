"""A Gymnasium run's episodes, its own and imported ones, as rows of replay."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from robot_rl.agents.replay_buffer import Batch
from robot_rl.commands.gym.spaces import Spaces
from robot_rl.commands.gym.world import Step
from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError
from robot_rl.data.external import mapping
from robot_rl.data.external.action_scale import UNCHECKED, mostly_clipped
from robot_rl.settings.schema.exchange import ImportedSettings


def as_env_episode(episode: Episode, spaces: Spaces, rules: ImportedSettings) -> Episode:
    """An imported one. Its rewards stay, and its actions are in the environment's units."""
    assert episode.origin
    if episode.origin.labelled:
        return episode
    mapping.require_known_names(rules, spaces.cameras, spaces.field_sizes)
    sources = mapping.camera_sources(episode, rules, spaces.cameras)
    frames = {name: episode.images[source] for name, source in sources.items() if episode.images}
    return replace(
        episode,
        images={name: np.stack([*map(spaces.sized, own)]) for name, own in frames.items()},
        state=mapping.mapped_fields(episode, rules, spaces.field_sizes),
        tool_poses=episode.tool_poses[:, :0],
        actions=mapping.mapped_actions(episode, rules, spaces.action_size),
        origin=replace(episode.origin, names={}),
    )


def require_within_bounds(
    episodes: Iterable[Episode], spaces: Spaces, rules: ImportedSettings
) -> None:
    """With no poses, only the bounds can show that imported actions are in other units."""
    low, high = np.ravel(spaces.action_low), np.ravel(spaces.action_high)
    by_source = defaultdict(list)
    for episode in episodes if rules.check_actions else ():
        if episode.origin and not episode.origin.labelled:
            actions = mapping.mapped_actions(episode, rules, spaces.action_size)
            shares = 2 * (actions - low) / np.maximum(high - low, 1e-9) - 1
            by_source[episode.origin.source].append(shares[:, high > low])
    for source, own in by_source.items():
        if problem := mostly_clipped(np.vstack(own)):
            raise InputError(f"the actions of {source} {problem} {UNCHECKED}")


def episode_rows(episode: Episode, rows: np.ndarray, spaces: Spaces, discount: float) -> Batch:
    goes_on = np.ones(episode.steps)
    goes_on[-1] = not episode.is_terminal
    imitate = episode.by_operator & (episode.end == "success")
    actions = spaces.from_env(episode.actions)
    return _rows(rows[:-1], actions, episode.rewards, rows[1:], discount * goes_on, imitate)


def step_rows(step: Step, spaces: Spaces, discount: float) -> Batch:
    later = discount * (not step.is_terminal)
    columns = step.row, spaces.from_env(step.action), step.reward, step.next_row, later, 0
    return _rows(*(np.array([each]) for each in columns))


def _rows(*columns: np.ndarray) -> Batch:
    count = len(columns[0])
    no_gripper = np.zeros((count, 0)), np.zeros(count), np.zeros(count)
    return Batch(*(column.astype(np.float32) for column in (*columns, *no_gripper)))
