"""What a run's models make of an episode: the keypoints, the critic's value and the classifier.

It is a program of its own, since loading JAX would stall the server, and with it the operator's
input. It reads one JSON request a line, and answers each with a line.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from robot_rl.agents import residual
from robot_rl.agents.networks import q_values
from robot_rl.console.site import stored_settings
from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError, RobotRlError
from robot_rl.core.state_dict import by_direction, under
from robot_rl.data.checkpoints import (
    Checkpoints,
    load_latest_checkpoints,
    policy_weights,
    total_updates,
)
from robot_rl.data.episode_file import decode_episode
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict
from robot_rl.policy import Policy
from robot_rl.reward_classifiers.model import Classifier
from robot_rl.settings.schema.root import Settings
from robot_rl.vision.features import run_features
from robot_rl.vision.live_features import LiveFeatures


def inspect(run: RunDirectory, episode: Episode) -> dict[str, Any]:
    settings = stored_settings(run)
    if settings.vision.trunk or settings.agent.acting_plugins:
        raise InputError("the run has plugins, and the console runs no code of yours.")
    if episode.is_imported or episode.crops != settings.task.crops:
        raise InputError("these are not the frames that the policy gets.")
    if not run.encoder_file.exists():
        raise InputError("the run has no trained model yet.")
    live = run_features(run, settings, settings.task.cameras)
    features, found = live.of(episode.images), dict[str, Any]()
    if run.classifier_file.exists():
        classifier = Classifier(
            by_direction(load_state_dict(run.classifier_file))[episode.direction]
        )
        found["probabilities"] = _listed(expit(classifier.logits(features, episode.tool_poses)[1:]))
    stored = map(load_latest_checkpoints, (run.checkpoints_dir, run.best_dir))
    if kept := [checkpoints for checkpoints in stored if checkpoints]:
        ran_it = [each for each in kept if total_updates(each) == episode.weights_versions[0]]
        found |= _of_policy(settings, (ran_it or kept)[0], episode, features, live)
        found["is_own_checkpoint"] = bool(ran_it)
    return found


def _of_policy(
    settings: Settings,
    checkpoints: Checkpoints,
    episode: Episode,
    features: np.ndarray,
    live: LiveFeatures,
) -> dict[str, Any]:
    found: dict[str, Any] = {"updates": total_updates(checkpoints)}
    if settings.agent.vision == "pooling":  # It reads other features.
        return found
    policy = Policy(settings.task, policy_weights(checkpoints), live, np.random.default_rng(0))
    policy.reset(episode.direction)
    if (keypoints := policy.encoder.keypoints(episode, features)) is not None:
        # ±1 is the middle of an outer cell. The page wants fractions of the frame.
        found["keypoints"] = _listed(0.5 + 0.5 * keypoints * (1 - 1 / features.shape[2]))
    if critics := under("critics", checkpoints[episode.direction].agent):
        values: Any = residual.values if settings.agent.method == "residual" else q_values
        actions = episode.actions[:, settings.task.layout.motion_columns]
        vectors = policy.encoder.encode(episode, features)[:-1]
        found["values"] = _listed(values(critics, vectors, actions).mean(0))
    return found


def _listed(numbers: Any) -> list:
    return np.asarray(numbers, float).round(3).tolist()


if __name__ == "__main__":
    os.nice(10)
    for line in sys.stdin:
        run_path, episode_path = map(Path, json.loads(line))
        try:
            answer = inspect(RunDirectory(run_path), decode_episode(episode_path))
        except RobotRlError as error:
            answer = {"unavailable": str(error)}
        print(json.dumps(answer), flush=True)
