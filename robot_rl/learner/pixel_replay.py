"""For `agent=hil_serl`: each batch's frames are shifted, and pass the whole backbone anew."""

import os
import tempfile
import weakref

import numpy as np

from robot_rl.agents.encoders import PoolingEncoder
from robot_rl.agents.replay_buffer import Batch
from robot_rl.core.episode import Episode
from robot_rl.core.log import log
from robot_rl.settings.schema.root import Settings
from robot_rl.vision.augmentation import shifted
from robot_rl.vision.features import FeatureCache, as_cropped
from robot_rl.vision.live_features import stacked
from robot_rl.vision.pretrained import load_backbone


class PixelReplayEncoder(PoolingEncoder):
    """A vector in the replay buffer ends with its frame's number. Frames lie in a scratch file."""

    def __init__(self, settings: Settings, cache: FeatureCache) -> None:
        from robot_rl.vision.device import best_device
        from robot_rl.vision.extractor import map_extractor

        super().__init__(task := settings.task)
        self._cache = cache
        self._backbone = map_extractor(load_backbone(settings.vision, stages=4))
        self._shape = (len(task.cameras), task.image_size_px, task.image_size_px, 3)
        cameras, *cells, channels = self._backbone(np.zeros(self._shape, np.uint8)).shape
        self.maps_shape = (cameras, int(np.prod(cells)), channels)
        cache.directory.mkdir(parents=True, exist_ok=True)
        self._file = tempfile.TemporaryFile(dir=cache.directory)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._firsts: dict[str, int] = {}
        self._frames = 0
        if best_device().type == "cpu":
            log("Without a GPU, each update of agent.vision=pooling takes many seconds.")

    def encode(self, episode: Episode, features: np.ndarray) -> np.ndarray:
        if episode.id not in self._firsts:
            frames = stacked(as_cropped(self._cache.whole(episode), self._task), self._task.cameras)
            self._file.write(frames.tobytes())
            self._file.flush()
            self._firsts[episode.id], self._frames = self._frames, self._frames + len(frames)
        numbers = self._firsts[episode.id] + np.arange(episode.steps + 1, dtype=np.float32)
        return np.column_stack([super().encode(episode, features), numbers])

    def prepare(self, batches: Batch, rng: np.random.Generator) -> Batch:
        now, later = (
            self._with_maps(rows, rng) for rows in (batches.observations, batches.next_observations)
        )
        return batches._replace(observations=now, next_observations=later)

    def _with_maps(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        size, file = int(np.prod(self._shape)), self._file.fileno()
        content = b"".join(os.pread(file, size, int(n) * size) for n in rows[..., -1].flat)
        frames = np.frombuffer(content, np.uint8).reshape(-1, *self._shape)
        maps = self._backbone(shifted(frames, rng)).reshape(*rows.shape[:-1], -1)
        return np.concatenate([rows[..., :-1], maps], axis=-1)
