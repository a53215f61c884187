"""The command handlers.

Imports are made inside the commands: a process loads only the frameworks that it uses, and
MuJoCo loads only after a working OpenGL back end has been found.
"""

import contextlib
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from robot_rl.cli import summaries
from robot_rl.core.errors import InputError, RobotRlError, argument
from robot_rl.core.log import log
from robot_rl.core.stopping import has_launcher
from robot_rl.data.disk import Disk
from robot_rl.data.run_directory import RunDirectory
from robot_rl.settings.schema.gym import AnySettings, GymSettings
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.trees import as_tree
from robot_rl.settings.workspace import inherited_cell_corners
from robot_rl.transport.ros import require_ros

if TYPE_CHECKING:
    from robot_rl.devices.page_link import PageLink

Options = dict[str, Any]
_CHECKED_DEMOS = 10  # With fewer, too few are held out to tell much.


class CommandResult(NamedTuple):
    json: dict[str, Any]
    text: str
    files: str = ""  # Where to look. With --json it goes to stderr.
    exit_code: int = 0


def demo(run: RunDirectory, settings: Settings, options: Options) -> CommandResult:
    from robot_rl.commands.train import check_machine

    started_s = time.monotonic()
    _check_disk(run, settings, run.eval_dir)
    check_machine(run, settings)
    log(_record_demos(run, settings, options["demos"])[1])
    if settings.task.reward.classifier and not run.classifier_file.exists():
        log(classifier(run, settings, {}).text)
    log(train(run, settings, {}).text)
    how = {"judge": None, "ended_by": settings.trials_ended_by, "checkpoint": "latest"}
    result = evaluate(run, settings, options | how)
    whole = f"Run: {run.path} ({(time.monotonic() - started_s) / 60:.1f} minutes in all)"
    return result._replace(files="\n".join(filter(None, [result.files, _curve_line(run), whole])))


def preview(run: RunDirectory, settings: Settings, options: Options) -> CommandResult:
    from robot_rl.envs.sim.gl import choose_gl_backend

    choose_gl_backend()
    from robot_rl.commands.preview import show_in_viewer, write_pictures

    has_display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if has_display and options["to"] is None:
        result = show_in_viewer(settings, options["episodes"])
    else:
        folder = Path(options["to"] or "preview").expanduser()
        Disk(folder, min_free_mb=0).require_writable()
        result = write_pictures(settings, folder, options["episodes"])
    return CommandResult(result, summaries.preview(result), "\n".join(result["files"]))


def teach(run: RunDirectory, settings: Settings, options: Options) -> CommandResult:
    from robot_rl.commands import teach as teaching

    file: Path = options["to"]
    Disk(file.parent, min_free_mb=0).require_writable()
    with _open_page("teach", None, settings) as page:
        assert page  # It has a person.
        task = teaching.teach(settings, page, file)
        page.ending["result"] = text = summaries.teaching(file, settings)
    return CommandResult({"file": str(file), "name": task.name}, text)


def record(run: RunDirectory, settings: Settings, options: Options) -> CommandResult:
    result, text = _record_demos(run, settings, options["episodes"])
    if settings.link.address:
        from robot_rl.commands.record import upload_demos

        upload_demos(run, settings)
    has_enough = result["successes"] >= _CHECKED_DEMOS * len(settings.task.directions)
    if settings.checks_demos and has_enough:
        text += _check_demos(run, settings, result)
    return CommandResult(result, text)


def _record_demos(run: RunDirectory, settings: Settings, count: int) -> tuple[dict[str, Any], str]:
    _check_disk(run, settings, run.episodes_dir, run.reviews_dir)
    from robot_rl.commands import record as recording

    if settings.task.scene.custom and not settings.rig.real:
        from robot_rl.commands.rehearsal import require_working_scene

        require_working_scene(settings)
    with _open_page("record", run, settings) as page:
        result = recording.record(run, settings, count, page)
        text = summaries.recording(result)
        _conclude(page, text, "classifier" if settings.task.reward.classifier else "train")
    return result, text


def _check_demos(run: RunDirectory, settings: Settings, result: dict[str, Any]) -> str:
    """Adds to the result. The demonstrations are saved, so a failure here is only reported."""
    from robot_rl.commands.check_demos import check_demos

    log("The demonstrations are saved. Checking how well they can be learned; Ctrl-C skips this.")
    try:
        scores = check_demos(run, settings)
    except (RobotRlError, KeyboardInterrupt) as error:
        return f"\nThey were not checked. {error}".rstrip()
    result["held_out"] = {direction: score._asdict() for direction, score in scores.items()}
    return summaries.held_out({way: score.message() for way, score in scores.items()})


def classifier(run: RunDirectory, settings: Settings, options: Options) -> CommandResult:
    from robot_rl.reward_classifiers.pipeline import train_reward

    report = train_reward(run, settings)
    return CommandResult(report, summaries.classifier(report))


def pretrain(run: RunDirectory, settings: Settings, options: Options) -> CommandResult:
    if settings.agent.method != "residual":
        raise InputError(f"pretrain is for agent=residual, not agent={settings.agent.name}.")
    from robot_rl.commands.pretrain import pretrain

    _check_disk(run, settings, run.checkpoints_dir, run.cache_dir)
    result = pretrain(run, settings)
    text = f"Learned offline from {result['episodes']} episodes, with {result['steps']:,} steps."
    return CommandResult(
        result, text, f"Next: robot-rl eval or train, with {argument('run', run.path)}"
    )


def train(run: RunDirectory, settings: AnySettings, options: Options) -> CommandResult:
    if isinstance(settings, GymSettings):
        from robot_rl.commands import train_local

        _check_disk(run, settings, *_learner_folders(run))
        result = train_local.train(run, settings)
        return CommandResult(result, summaries.gym_training(result), _curve_line(run))
    _check_disk(run, settings, run.outbox_dir, *_learner_folders(run))
    from robot_rl.commands import train as launcher

    _check_console(settings)
    result = launcher.train(run, settings)
    return CommandResult(result, summaries.training(result), _curve_line(run))


def learner(run: RunDirectory, settings: Settings, options: Options) -> CommandResult:
    from robot_rl.learner.process import learn

    _check_disk(run, settings, *_learner_folders(run))
    result = learn(run, settings)
    return CommandResult(result, summaries.training(result))


def actor(run: RunDirectory, settings: Settings, options: Options) -> CommandResult:
    os.environ["JAX_PLATFORMS"] = "cpu"  # Leaves a GPU to the learner.
    from robot_rl.actor.loop import act

    _check_disk(run, settings, run.outbox_dir)
    with _open_page("train" if has_launcher() else "actor", run, settings) as page:
        result = act(run, settings, page)
        text = summaries.acting(result, settings.task)
        _conclude(page, text, "eval")
    return CommandResult(result, text)


def evaluate(run: RunDirectory, settings: AnySettings, options: Options) -> CommandResult:
    Disk(run.eval_dir, settings.min_free_mb).require_space()
    os.environ["JAX_PLATFORMS"] = "cpu"  # The policy runs as it does on the actor.
    from robot_rl.commands.evaluate import evaluate
    from robot_rl.commands.trials import make_trials

    count, best = options["episodes"], options["checkpoint"] == "best"
    ended_by = options["ended_by"]
    trials = make_trials(run, settings, "evaluation", count, options["judge"], best, ended_by)
    with _open_page("eval", run, settings) as page:
        result, assisted, video, exit_code = evaluate(trials, page)
        if isinstance(settings, GymSettings):
            return CommandResult(result, summaries.gym_evaluation(result), exit_code=exit_code)
        text = summaries.evaluation(result, assisted)
        _conclude(page, text, "console")
    files = [f"Video: {video}"] if video else []
    files.append(f"To see each trial: robot-rl console {argument('run', run.path)}")
    return CommandResult(result, text, "\n".join(files), exit_code)


def import_(run: RunDirectory, settings: AnySettings, options: Options) -> CommandResult:
    from robot_rl.commands.import_ import import_into
    from robot_rl.data.external.recorded import ImportRequest

    if not options["source"]:
        raise InputError("import needs source=, a pickle or a folder.")
    how = {key: value for key, value in options.items() if key != "source"}
    request = ImportRequest(run.importing_dir, **how)
    result = import_into(run, settings, Path(options["source"]).expanduser(), request)
    return CommandResult(result, summaries.importing(result))


def export(run: RunDirectory, settings: AnySettings, options: Options) -> CommandResult:
    os.environ["JAX_PLATFORMS"] = "cpu"  # The policy runs as it does on the actor.
    from robot_rl.commands.export import export

    result = export(run, settings, options, lambda: _open_page("eval", run, settings))
    return CommandResult(result, summaries.exporting(result))


def bench(run: RunDirectory, settings: Settings, options: Options) -> CommandResult:
    from robot_rl.commands.bench import sweep
    from robot_rl.commands.bench.report import report

    folder = Path(options["to"]).expanduser()
    jobs = [] if options["report"] else sweep.planned_jobs(folder, options)
    if waiting := [job for job in jobs if not job.is_done()]:
        sweep.launch(waiting, folder, options["keys"])
    if failed := [job.name for job in jobs if not job.is_done()]:
        raise RobotRlError(
            f"{len(failed)} of {len(jobs)} jobs did not finish: {', '.join(failed)}. A launcher's "
            f"logs are under {folder / 'hydra'}. Run it again to go on."
        )
    rows, table = report(folder)
    return CommandResult({"rows": rows}, table, f"Table and plot: {folder}/table.md, curves.png")


def console(run: RunDirectory, settings: Settings, options: Options) -> CommandResult:
    from robot_rl.console.server import serve
    from robot_rl.console.site import announce, listen, new_site

    compared = options["runs"]
    site = new_site("console", None if compared else run, settings)
    listener = listen(settings.console)
    announce(site, listener)
    serve(site, listener, runs=compared)
    raise KeyboardInterrupt  # Nothing else ends it.


def info(run: RunDirectory, settings: AnySettings, options: Options) -> CommandResult:
    from robot_rl.commands.info import describe_episode, describe_run

    if options["episode"] is None:
        result = describe_run(run, options["verify"], as_tree(settings))
        exit_code = 1 if options["verify"] and result["damaged"] else 0
        return CommandResult(result, summaries.run(result, settings.task), exit_code=exit_code)
    if options["verify"]:
        raise InputError("verify=true checks the whole run. Leave episode= out.")
    result = describe_episode(run, options["episode"])
    return CommandResult(result, summaries.episode(result))


def keys(run: RunDirectory, settings: Settings, options: Options) -> CommandResult:
    from robot_rl.transport.keys import make_keys

    folder, name = Path(options["to"]).expanduser(), options["name"]
    files = [file.name for file in make_keys(folder, name)]
    return CommandResult({"folder": str(folder), "files": files}, summaries.keys(folder, name))


def bridge(run: RunDirectory, settings: Settings, options: Options) -> CommandResult:
    settings.rig.on_ros()
    rig = settings.rig.of_second_arm() if options["arm"] == "second" else settings.rig
    require_ros()
    from robot_rl.controllers.bridge.server import serve

    serve(rig, is_workcell_given=not inherited_cell_corners(settings))


def twin(run: RunDirectory, settings: Settings, options: Options) -> CommandResult:
    settings.rig.on_ros()
    require_ros()
    from robot_rl.envs.sim.gl import choose_gl_backend

    choose_gl_backend()
    from robot_rl.envs.sim.ros.node import run_ros_simulator

    run_ros_simulator(settings.task, settings.rig)
    raise KeyboardInterrupt  # Nothing else ends it.


def doctor(run: RunDirectory, settings: Settings, options: Options) -> CommandResult:
    from robot_rl.commands.doctor.examination import examine

    findings = [{"name": name} | finding._asdict() for name, finding in examine(settings).items()]
    result = {"ok": all(finding["status"] != "fail" for finding in findings), "checks": findings}
    return CommandResult(result, summaries.examination(result), exit_code=0 if result["ok"] else 1)


def _open_page(
    command: str, run: RunDirectory | None, settings: AnySettings
) -> "contextlib.AbstractContextManager[PageLink | None]":
    if isinstance(settings, GymSettings) or not settings.has_console:
        return contextlib.nullcontext()
    from robot_rl.console.launch import open_console
    from robot_rl.console.site import new_site

    _check_console(settings)
    return open_console(new_site(command, run, settings), settings.console)


def _conclude(page: "PageLink | None", result: str, next_command: str) -> None:
    if page:
        page.ending |= {"result": result, "next": next_command}


def _check_disk(run: RunDirectory, settings: AnySettings, *folders: Path) -> None:
    """Refuses a read-only run before the arm moves. For a full disk, the command waits."""
    Disk(run.path, settings.min_free_mb).require_writable(*folders)


def _learner_folders(run: RunDirectory) -> list[Path]:
    return [run.episodes_dir, run.reviews_dir, run.checkpoints_dir, run.metrics_dir, run.cache_dir]


def _check_console(settings: Settings) -> None:
    """Finds a busy port or a missing device before an address is printed or a learner started."""
    from robot_rl.console.site import listen
    from robot_rl.devices.spacemouse import SpaceMouse

    if settings.has_console:
        listen(settings.console).close()
    if (person := settings.operator.person) and settings.operator.name == "spacemouse":
        with SpaceMouse(person.device, person.expiry_s):
            pass


def _curve_line(run: RunDirectory) -> str:
    return f"Learning curve: {run.curve_file}" if run.curve_file.exists() else ""
