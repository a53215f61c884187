"""The commands' results, in words."""

import math
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from robot_rl.core.episode import Direction
from robot_rl.data.verdicts import described
from robot_rl.settings.schema.gym import GymTaskSettings
from robot_rl.settings.schema.root import Settings
from robot_rl.settings.schema.task import TaskSettings

Result = dict[str, Any]


def teaching(file: Path, settings: Settings) -> str:
    rig = "" if settings.rig.name == "twin" else f" rig={settings.rig.name}"
    keys = f"run={Path('runs', file.stem)}", f"task={file}", f"operator={settings.operator.name}"
    return f"Saved {file}. Next: robot-rl record {shlex.join(keys)}{rig}"


def preview(result: Result) -> str:
    if not result["episodes"]:
        return "The scripted operator was not tried."
    lines = [f"The scripted operator succeeded in {result['successes']} of {result['episodes']}."]
    for each in result["failures"]:
        example = f" (for example: {each['example']})" if each["example"] else ""
        lines.append(f"In {each['count']}, {each['cause']}{example}.")
    return "\n".join(lines)


def recording(result: Result) -> str:
    return (
        f"The run holds {result['successes']} successful demonstrations and "
        f"{result['near_misses']} near misses.{_helped_resets(result)}"
    )


def held_out(messages: Mapping[Direction, str]) -> str:
    label = "Going {}: " if len(messages) > 1 else ""
    return "".join(f"\n{label.format(way)}{message}" for way, message in messages.items())


def classifier(report: Result) -> str:
    ways = {"The classifier": report}
    if "backward" in report:
        ways = {"The forward classifier": report, "The backward classifier": report["backward"]}
    return "\n".join(
        f"{name} needs {own['confirm_frames']} frames in a row above {own['threshold']:.3f}.\n"
        f"On held-out episodes: {_errors(own['test'])}.\n"
        f"In cross-validation: {_errors(own['cross_validation'])}."
        for name, own in ways.items()
    ) + "".join(f"\n{warning}" for warning in report["warnings"])


def training(result: Result) -> str:
    errors = result["classifier"]
    if result["updates"] and not result["episodes"]:
        return f"Fitted to the demonstrations in {result['updates']} updates. The arm did not move."
    lines = [
        f"Trained for {result['robot_minutes']:.1f} robot minutes and {result['updates']} updates.",
        f"Of {result['episodes']} episodes, {result['unaided_successes']} succeeded autonomously "
        f"and {result['assisted_successes']} with intervention, judged by the "
        f"{_judge(result)}.{_helped_resets(result)}",
    ]
    if result["judge"] == "classifier":
        lines.append(described(result["verdicts"]))
    if (true := result["true_unaided_successes"]) is not None:
        lines.append(f"By the simulator, {true} succeeded autonomously: {_errors(errors)}.")
    lines += _actors(result)
    if result["damaged_episodes"]:
        lines.append(f"Damaged episodes in quarantine: {result['damaged_episodes']}.")
    return "\n".join(lines)


def acting(result: Result, task: TaskSettings) -> str:
    return (
        f"The actor ran {_counted(result['episodes'], 'episode')}, {result['steps']} steps, in "
        f"{task.robot_minutes(result['steps']):.1f} robot minutes."
    )


def evaluation(result: Result, assisted: int) -> str:
    low, high = result["interval"]
    ways = "".join(
        f" {way.title()}: {result[way]['successes']} of {result[way]['episodes']}."
        for way in ("forward", "backward")
        if way in result
    )
    judge, more = _judge(result), ""
    if "ended_by" in result:
        judge += f" and ended by the {result['ended_by']}"
    if "classifier" in result:
        more += f"\nThe classifier, by the simulator: {_errors(result['classifier'])}."
    if "verdicts" in result:
        more += f"\nFrom training: {described(result['verdicts'])}"
    cycle = f"Mean cycle {result['mean_cycle_s']:.1f} s. " if result["successes"] else ""
    return (
        f"{result['successes']} of {result['episodes']} autonomous trials succeeded (95% interval "
        f"{low:.0%} to {high:.0%})\nafter {result['robot_minutes']:.1f} robot minutes, judged by "
        f"the {judge}.\n{cycle}Peak force {result['peak_force_n']:.0f} N."
        f"{ways}{_helped_resets(result)}{more}"
    ) + (f"\nThe operator intervened in {assisted}, which count as failures." if assisted else "")


def gym_training(result: Result) -> str:
    recent = result["mean_return"]
    mean = "" if recent is None else f" The last episodes' mean return is {recent:.4g}."
    return f"Trained for {result['steps']} steps and {result['updates']} updates.{mean}"


def gym_evaluation(result: Result) -> str:
    successes = f" {result['successes']} succeeded." if result["reports_success"] else ""
    return (
        f"After {result['steps']} steps, the mean return of {result['episodes']} trials is "
        f"{result['mean_return']:.4g}, with a standard deviation of {result['return_std']:.3g}."
        f"{successes}"
    )


def importing(result: Result) -> str:
    known = f" There already: {result['already_there']}." if result["already_there"] else ""
    lines = [
        f"Imported {_counted(result['episodes'], 'episode')}, with "
        f"{_counted(result['steps'], 'step')} in all. Successes: {result['successes']}.{known}"
    ]
    if frames := result["classifier_frames"]:
        lines.append(f"{frames} of the steps are labelled frames, which only the classifier uses.")
    lines.append(f"Cameras: {', '.join(result['cameras']) or 'none'}.")
    if result["action_sizes"]:
        fields = ", ".join(f"{name} ({size})" for name, size in result["fields"].items())
        sizes = " or ".join(map(str, result["action_sizes"]))
        lines.append(f"Fields: {fields or 'none'}. Actions: {sizes} numbers.")
        lines.append(
            "Where these or the actions' scale differ from the task's, map them: imported.*"
        )
    return "\n".join(lines)


def exporting(result: Result) -> str:
    if result["format"] == "policy":
        return f"Saved the policy. Load it with robot_rl.load_policy({result['to']!r})."
    trials = f", from {result['trials']} trials" if "trials" in result else ""
    count = _counted(result["episodes"], "episode")
    return f"Saved {count} of {result['steps']} steps{trials}: {result['to']}"


def run(result: Result, task: TaskSettings | GymTaskSettings) -> str:
    lines = [f"{'episode':>7}  {'id':<16}  {'kind':<6}  {'steps':>5}  {'operator':>8}  end"]
    for index, e in enumerate(result["episodes"]):
        counts = f"{e['steps']:>5}  {e['human_steps']:>8}"
        end = "dropped" if e.get("dropped") else e["end"]
        end += " (backward)" if "direction" in e else ""
        end += " (imported)" if "imported" in e else ""
        lines.append(f"{e.get('number', index):>7}  {e['id']:<16}  {e['kind']:<6}  {counts}  {end}")
    steps = sum(e["steps"] for e in result["episodes"] if e["kind"] == "online")
    if isinstance(task, GymTaskSettings):
        name, spent = task.id, f"{steps} online steps"
    else:
        name, spent = task.name, f"{task.robot_minutes(steps):.1f} robot minutes"
    if result["episodes"] and all("imported" in e for e in result["episodes"]):
        name = "Imported"
    lines.append(
        f"{name}: {len(result['episodes'])} episodes, {spent}, {result['updates']} updates."
    )
    lines += [*_actors(result), *result["damaged"].values()]
    lines += [f"In quarantine: {file}" for file in result["set_aside"]]
    if "verified" in result:
        faults = f"{len(result['damaged'])} damaged or missing"
        lines.append(f"Verified {result['verified']} files: {faults}.")
    return "\n".join(lines)


def keys(folder: Path, name: str) -> str:
    return (
        f"The keys are in {folder}. Copy into a folder on each machine:\n"
        f"  for a learner or a bridge: server.key_secret and {name}.key\n"
        f"  for the actor:             {name}.key_secret and server.key\n"
        "Then give link.keys=FOLDER, or rig.bridge.keys=FOLDER, at both ends."
    )


def episode(result: Result) -> str:
    actions = [" ".join(f"{value:5.2f}" for value in action) for action in result["actions"]]
    state, after = result["state"], [""] * len(actions)
    has_tool = "position_m" in state and "force_n" in state
    for step in range(len(state["force_n"]) - 1 if has_tool else 0):
        position = " ".join(f"{metres * 1e3:6.1f}" for metres in state["position_m"][step + 1])
        after[step] = f"{position}  {math.hypot(*state['force_n'][step + 1]):9.1f}"
    heading = f"{'then at (mm)':<20}  force (N)" if has_tool else ""
    width = max(len("action"), *map(len, actions))
    lines = [f"step  {'action':<{width}}  {heading}  reward"]
    for step, (action, reward) in enumerate(zip(actions, result["rewards"], strict=True)):
        lines.append(f"{step:>4}  {action:<{width}}  {after[step]:<{len(heading)}}  {reward:6g}")
    if origin := result.get("origin"):
        missing = " Its last observation is missing." * origin["last_frame_missing"]
        lines.append(f"Imported from {origin['source']}.{missing}")
    lines.append(f"Episode {result['id']} ({result['kind']}) ended as {result['end']}.")
    return "\n".join(lines)


def examination(result: Result) -> str:
    width, lines = max(len(check["name"]) for check in result["checks"]), []
    for check in result["checks"]:
        status = check["status"].upper() if check["fix"] else check["status"]
        lines.append(f"{status:<4}  {check['name']:<{width}}  {check['detail']}")
        if check["fix"]:
            lines.append(f"{'':<{width + 8}}Fix: {check['fix']}")
    return "\n".join(lines)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _actors(result: Result) -> list[str]:
    return [
        f"  {name}: {own['episodes']} episodes, {own['steps']} steps, {own['unaided_successes']} "
        f"autonomous successes, {own['assisted_successes']} with intervention, "
        f"{own['faults']} faults"
        for name, own in result["actors"].items()
        if len(result["actors"]) > 1
    ]


def _judge(result: Result) -> str:
    return "custom reward" if result["judge"] == "custom" else result["judge"]


def _helped_resets(result: Result) -> str:
    count = result["helped_resets"]
    return f" Resets that needed help: {count}." if count else ""


def _errors(counts: Result) -> str:
    return (
        f"false successes in {counts['false_successes']} of {counts['episodes']}, "
        f"missed ones in {counts['missed_successes']}"
    )
