"""A Gymnasium run's stored episodes, its own and imported ones, as the trainer reads them."""

import functools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.external import mapping
from robot_rl.data.external.action_scale import UNCHECKED, mostly_clipped
from robot_rl.data.external.adapt import imported_episodes
from robot_rl.data.run_directory import RunDirectory
from robot_rl.envs.gym_spaces import Spaces
from robot_rl.settings.schema.exchange import ImportedSettings
from robot_rl.settings.schema.gym import GymSettings
from robot_rl.vision.feature_files import FeatureFiles


class GymEpisodes:
    """An `EpisodeSource`. Actions are stored in the environment's units, and learned within ±1."""

    def __init__(
        self, run: RunDirectory, settings: GymSettings, store: EpisodeStore, spaces: Spaces
    ) -> None:
        self._store, self._spaces = store, spaces
        self._files = _GymFeatures(run, settings, store, spaces) if spaces.cameras else None

    def load(self, episode_id: str) -> Episode:
        episode = self._store.load_without_images(episode_id)
        if episode.origin and episode.origin.labelled:  # Only a classifier could use it.
            return episode
        return replace(episode, actions=self._spaces.from_env(episode.actions))

    def get(self, episode: Episode, copy: int = 0) -> np.ndarray:
        return self._files.get(episode, copy) if self._files else np.empty((episode.steps + 1, 0))

    def offer(self, episode: Episode, features: np.ndarray) -> None:
        if self._files:
            self._files.offer(episode, features)


class _GymFeatures(FeatureFiles):
    def __init__(
        self, run: RunDirectory, settings: GymSettings, store: EpisodeStore, spaces: Spaces
    ) -> None:
        super().__init__(run, settings, spaces.cameras, {})
        self._store = store

    def whole(self, episode: Episode) -> Episode:
        return self._store.load(episode.id)


def gym_store(run: RunDirectory, settings: GymSettings, spaces: Spaces) -> EpisodeStore:
    """The run's episodes, with the imported ones mapped onto the environment."""
    imported = imported_episodes(EpisodeStore(run.episodes_dir))
    _require_within_bounds(imported, spaces, settings.imported)
    adapt = functools.partial(_as_env_episode, spaces=spaces, rules=settings.imported)
    return EpisodeStore(run.episodes_dir, adapt)


def _as_env_episode(episode: Episode, spaces: Spaces, rules: ImportedSettings) -> Episode:
    """Maps an imported episode. Its rewards stay, and its actions get the environment's units."""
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


def _require_within_bounds(
    episodes: Iterable[Episode], spaces: Spaces, rules: ImportedSettings
) -> None:
    """With no poses, only the bounds can show that imported actions are in other units."""
    low, high = np.ravel(spaces.action_low), np.ravel(spaces.action_high)
    by_source = defaultdict(list)
    for episode in episodes if rules.check_actions else ():
        if episode.origin and not episode.origin.labelled:
            actions = mapping.mapped_actions(episode, rules, spaces.action_size)
            scaled = 2 * (actions - low) / np.maximum(high - low, 1e-9) - 1
            by_source[episode.origin.source].append(scaled[:, high > low])
    for source, own in by_source.items():
        if problem := mostly_clipped(np.vstack(own)):
            raise InputError(f"the actions of {source} {problem} {UNCHECKED}")
