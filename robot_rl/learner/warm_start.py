"""What a run takes from earlier ones: weights with `init=`, and episodes with `reuse=`."""

import json
import shutil
from pathlib import Path

import numpy as np

from robot_rl.agents.goal.encoder import FIXED_POSE
from robot_rl.core.episode import Direction
from robot_rl.core.errors import InputError
from robot_rl.core.files import write_atomically
from robot_rl.core.log import log
from robot_rl.core.state_dict import Arrays, StateDict
from robot_rl.data.checkpoints import load_own_checkpoints
from robot_rl.data.episode_file import encode_episode
from robot_rl.data.episode_list import list_file, update_list
from robot_rl.data.episode_store import EpisodeStore
from robot_rl.data.labels import load_labels
from robot_rl.data.model_files import restore_models
from robot_rl.data.recovery import warn_of_missing_episodes
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict
from robot_rl.settings.schema.root import Settings


def earlier_weights(path: str, direction: Direction, encoder: StateDict) -> tuple[Arrays, Arrays]:
    """The earlier agent's arrays, and its vision converted to this run's PCA."""
    earlier = RunDirectory(Path(path))
    restore_models(earlier, earlier.encoder_file)
    if (checkpoints := load_own_checkpoints(earlier, earlier.checkpoints_dir)) is None:
        raise InputError(f"init={path} has no checkpoint. Train that run first.")
    own, its_encoder = checkpoints[direction], load_state_dict(earlier.encoder_file)
    if its_encoder.metadata["trunk_sha256"] != encoder.metadata["trunk_sha256"]:
        raise InputError(f"init={path} was trained on other pretrained weights (vision.weights).")
    # Each run fits a PCA of its own. A detector is carried over through the backbone's channels.
    change = np.linalg.pinv(encoder.arrays["projection"]) @ its_encoder.arrays["projection"]
    heads = {
        name: array @ change.T if name.endswith(("detectors", "readers")) else array
        for name, array in own.head.items()
        if FIXED_POSE not in name
    }
    return own.agent, heads


def copy_prior(run: RunDirectory, settings: Settings) -> None:
    """Copies the earlier runs' episodes with their present labels, so those runs may then go."""
    sources, done_file = json.dumps(settings.reuse).encode(), run.prior_dir / "sources.txt"
    if done_file.exists() and done_file.read_bytes() == sources:
        return
    shutil.rmtree(run.prior_dir, ignore_errors=True)
    list_file(run.prior_dir).unlink(missing_ok=True)
    if not settings.reuse:
        return
    own, prior = EpisodeStore(run.episodes_dir), EpisodeStore(run.prior_dir)
    for path in settings.reuse:
        earlier = RunDirectory(Path(path))
        restore_models(earlier, earlier.scores_file)  # They decide which episodes succeeded.
        warn_of_missing_episodes(earlier)
        store, labels = EpisodeStore(earlier.episodes_dir), load_labels(earlier)
        if not store:
            raise InputError(f"reuse: there are no episodes at {path}.")
        for found in store.without_images(settings.task):
            is_new = found.id not in own and found.id not in prior
            if is_new and (episode := labels.for_learning(store.load(found.id))):
                prior.add(episode.id, encode_episode(episode))
    update_list(run.prior_dir)
    write_atomically(done_file, sources)
    log(f"Reusing {len(prior)} episodes, copied to {run.prior_dir}.")
