"""Verdicts reach the classifier, and it is replaced only by one that does better on them."""

import dataclasses
import json
import uuid

import numpy as np
import pytest

from builders import in_process
from robot_rl.cli.arguments import parse
from robot_rl.data.episode_file import encode_episode
from robot_rl.data.index import EpisodeIndex
from robot_rl.data.labels import update_review
from robot_rl.data.state_dict_file import load_state_dict
from robot_rl.learner.retraining import Retrainer
from robot_rl.reward_classifiers import pipeline
from robot_rl.reward_classifiers.model import Classifier
from robot_rl.vision.features import FeatureCache


class Learner:
    def __init__(self, path):
        call = parse(["classifier", f"run={path}"])
        self.run, self.index = call.run, EpisodeIndex.load(call.run)
        self.cache = FeatureCache(call.run, call.settings, self.index.store)
        self.retrainer = Retrainer(call.run, call.settings, self.cache)

    def add_rewarded(self, count, has_stain, **review):
        """Copies of successful demonstrations, as online episodes. A stain marks a false one."""
        store = self.index.store
        demos = [e.id for e in store.summaries() if (e.kind, e.end) == ("demo", "success")]
        for name in demos[:count]:
            copy = store.load(name)
            for frames in copy.images.values() if has_stain else ():
                frames[:, :10, :10] = 255, 0, 255
            new = {"id": uuid.uuid4().hex, "kind": "online", "judge": "classifier"}
            copy = dataclasses.replace(copy, **new)
            store.add(copy.id, encode_episode(copy))
            frame = {"success_frame": copy.steps} if review.get("verdict") == "success" else {}
            update_review(self.run, copy.id, review | frame)
        return copy.id

    def follow(self):
        self.index.read_episodes()
        self.index.read_labels()
        self.retrainer.follow([*self.index.summaries.values()], self.index.labels)
        self.index.read_labels()
        return self.run.classifier_file.read_bytes()


def test_rejections_retrain_the_classifier_and_withdraw_successes_like_them(classified_run):
    learner = Learner(classified_run)
    alike, before = learner.add_rewarded(1, has_stain=True), learner.follow()
    learner.add_rewarded(1, has_stain=False, verdict="success")
    assert learner.follow() == before  # One verdict is too few.
    assert len(learner.retrainer.confirmed.arrays["forward/steps"]) == 5 + 1
    learner.add_rewarded(5, has_stain=True, verdict="failure")
    assert learner.follow() != before
    assert learner.index.labels.effective(learner.index.summaries[alike]).end == "timeout"
    damaged = in_process("info", f"run={classified_run}", "verify=true")["damaged"]
    assert not any(name.startswith("classifier") for name in damaged)
    resumed = Learner(classified_run)
    resumed.retrainer._retrain = lambda *_: pytest.fail("these verdicts are learned already")
    resumed.follow()


def test_a_retrained_classifier_that_does_worse_is_not_used(classified_run, monkeypatch, capfd):
    learner = Learner(classified_run)
    before, train = learner.follow(), pipeline.train_classifier

    def inverted(*given):
        model, report = train(given[0], dataclasses.replace(given[1], updates=60), *given[2:])
        for name in [name for name in model.arrays if ".4." in name]:
            model.arrays[name] = -model.arrays[name]
        return model, report

    monkeypatch.setattr(pipeline, "train_classifier", inverted)
    learner.add_rewarded(4, has_stain=False, verdict="success")
    learner.add_rewarded(1, has_stain=True, verdict="failure")
    assert learner.follow() == before and "did no better" in capfd.readouterr().err


def test_labels_that_contradict_each_other_are_named(classified_run):
    Learner(classified_run).add_rewarded(1, has_stain=False, verdict="failure")
    (warning,) = in_process("classifier", f"run={classified_run}")["warnings"]
    assert "7. Check in Review whether the labels contradict" in warning


def test_a_classifier_of_format_1_judges_as_it_did(tiny_run):
    learner = Learner(tiny_run)
    classifier = Classifier(load_state_dict(learner.run.classifier_file))
    stored = json.loads(learner.run.scores_file.read_text())["probabilities"]
    for episode in learner.index.store.without_images():
        logits = classifier.logits(learner.cache.get(episode), episode.tool_poses)[1:]
        was = stored.get(episode.id, episode.success_probabilities)
        assert 1 / (1 + np.exp(-logits)) == pytest.approx(was, abs=2e-3)
    assert max(map(max, stored.values())) > 0.9
