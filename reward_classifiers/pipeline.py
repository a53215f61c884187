"""Trains a run's classifier on its labels, relabels its online episodes, and stores both."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from robot_rl.core.episode import Episode
from robot_rl.core.errors import InputError, argument
from robot_rl.core.files import write_checksummed_json
from robot_rl.core.progress import Progress
from robot_rl.core.seeds import stream
from robot_rl.core.state_dict import StateDict, by_direction, joined
from robot_rl.data.external.adapt import task_store
from robot_rl.data.labels import Review, load_reviews, save_scores
from robot_rl.data.model_files import replacing_models, restore_models
from robot_rl.data.run_directory import RunDirectory
from robot_rl.data.state_dict_file import load_state_dict, save_state_dict
from robot_rl.reward_classifiers import diagnosis
from robot_rl.reward_classifiers.confirmed import confirmed_successes
from robot_rl.reward_classifiers.labelled import Labelled, labelled_frames
from robot_rl.reward_classifiers.model import MEMBERS
from robot_rl.reward_classifiers.relabel import relabel
from robot_rl.reward_classifiers.training import MIN_SUCCESSES, error_on_verdicts, train_classifier
from robot_rl.settings import FORMAT_VERSION
from robot_rl.settings.schema.root import Settings
from robot_rl.vision.features import FeatureCache, fit_features
from robot_rl.vision.pretrained import load_backbone, require_same_backbone


def train_reward(run: RunDirectory, settings: Settings) -> dict[str, Any]:
    """The `classifier` command. It can run beside `train` unless it changes a setting."""
    pretrained, is_changed = load_backbone(settings.vision), not run.remembers(settings)
    with (
        run.writing() if is_changed else contextlib.nullcontext(),
        run.writing(run.classifier_file.parent),
    ):
        if run.has_checkpoints() or run.has_had(run.encoder_file):  # Otherwise it is fitted below.
            restore_models(run, run.encoder_file)
        store, reviews = task_store(run, settings), load_reviews(run)
        episodes = store.without_images(settings.task)
        labelled = list(labelled_frames(episodes, store, reviews, settings.record))
        _require_successes(run, settings, labelled, any(e.is_imported for e in episodes))
        if run.encoder_file.exists():
            require_same_backbone(pretrained, load_state_dict(run.encoder_file))
        else:
            run.classifier_file.unlink(missing_ok=True)  # It needed the lost encoder.
            fit_features(run, settings, store, [e for e, *_ in labelled if e.kind == "demo"])
        candidate = _Candidate(settings, FeatureCache(run, settings, store), labelled, reviews)
        candidate.train(shows_progress=True)
        scores = candidate.scores(episodes)
        if is_changed:
            run.remember(settings)
        candidate.save(run, scores)
    return candidate.report


def retrain_if_better(
    run: RunDirectory,
    settings: Settings,
    cache: FeatureCache,
    episodes: Sequence[Episode],
    reviews: Mapping[str, Review],
) -> tuple[bool, list[str]]:
    """Returns whether held-out verdicts favoured a new classifier, and any warnings."""
    with run.writing(run.classifier_file.parent):
        labelled = list(labelled_frames(episodes, cache.store, reviews, settings.record))
        _require_successes(run, settings, labelled, has_imports=False)
        candidate = _Candidate(settings, cache, labelled, reviews)
        candidate.train(shows_progress=False)
        old, new = map(candidate.error, (load_state_dict(run.classifier_file), candidate.model))
        if new < old:
            candidate.save(run, candidate.scores(episodes))
        return new < old, candidate.report["warnings"]


class _Candidate:
    def __init__(
        self,
        settings: Settings,
        cache: FeatureCache,
        labelled: Sequence[tuple],
        reviews: Mapping[str, Review],
    ) -> None:
        self._settings, self._cache, self._labelled = settings, cache, labelled
        self._verdicts = {e.id: reviews[e.id].verdict for e, *_ in labelled if e.id in reviews}

    def train(self, shows_progress: bool) -> None:
        settings, recording, directions = self._settings, [], self._settings.task.directions
        with _counting("encode", len(self._labelled), shows_progress) as tick:
            for episode, labels, frames in self._labelled:
                is_demo = episode.kind == "demo"
                copies = self._cache.copies(episode) if is_demo else [self._cache.get(episode)]
                copies = [features[frames] for features in copies]
                has_verdict = bool(self._verdicts.get(episode.id))
                recording.append(Labelled(episode.at(frames), labels[frames], copies, has_verdict))
                tick()
        self._each = {d: [i for i in recording if i.episode.direction == d] for d in directions}
        models, reports, rng = {}, {}, stream(settings.seed, "classifier")
        updates = len(directions) * MEMBERS * settings.classifier.updates
        with _counting("classifier", updates, shows_progress) as tick:
            for direction, own in self._each.items():
                models[direction], reports[str(direction)] = train_classifier(
                    own, settings.classifier, rng, tick, settings.task.reward
                )
        disputed = {name for report in reports.values() for name in report["disputed"]}
        numbers = [n for n, name in enumerate([*self._cache.store.paths]) if name in disputed]
        more = {"warnings": diagnosis.warnings(recording, numbers), "verdicts": self._verdicts}
        self.model = joined(models)
        self.report: dict[str, Any] = reports.pop("forward") | reports | more

    def error(self, model: StateDict) -> float:
        return sum(
            error_on_verdicts(own, self._each[direction])
            for direction, own in by_direction(model).items()
            if any(item.is_verdict for item in self._each[direction])
        )

    def scores(self, episodes: Sequence[Episode]) -> tuple[dict, dict]:
        features, reward = self._cache.get, self._settings.task.reward
        confirmed = confirmed_successes(self._labelled, features)
        probabilities, relabelled = relabel(self.model, episodes, features, reward, confirmed)
        # It has only learned these from their verdicts, which may be taken back.
        return probabilities, {k: v for k, v in relabelled.items() if not self._verdicts.get(k)}

    def save(self, run: RunDirectory, scores: tuple[dict, dict]) -> None:
        with replacing_models(
            run, run.scores_file, run.classifier_file, run.classifier_report_file
        ):
            save_scores(run, *scores)
            save_state_dict(run.classifier_file, self.model)
            write_checksummed_json(run.classifier_report_file, self.report, FORMAT_VERSION)


@contextlib.contextmanager
def _counting(name: str, total: int, is_shown: bool) -> Iterator[Callable[[], None]]:
    if not is_shown:  # Training has a bar of its own.
        yield lambda: None
        return
    with Progress(name, total) as progress:
        yield progress.advance


def _require_successes(
    run: RunDirectory, settings: Settings, labelled: Sequence[tuple], has_imports: bool
) -> None:
    task = settings.task
    demos = [e for e, labels, _ in labelled if e.kind == "demo" and labels.any()]
    shown = [e.direction for e in demos if not (e.origin and e.origin.labelled)]
    if (successes := min(map(shown.count, task.directions))) < MIN_SUCCESSES:
        raise InputError(
            f"the classifier needs at least {MIN_SUCCESSES} successful demonstrations"
            f"{' each way' if task.backward else ''}, to hold some out, and {run.path} has "
            f"{successes}. Run `robot-rl record {argument('run', run.path)}`."
            + " An imported one counts only if it has a frame of success."
            * has_imports
        )
