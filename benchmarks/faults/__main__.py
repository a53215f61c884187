"""Injects seeded faults into real processes, audits the run, and prints a JSON line.

python benchmarks/faults train --faults 100 --seed 1

The stages are train, apart and cell (which needs ROS 2). The seed fixes the faults, their order and
their delays; where each lands depends on the machine. It exits with 1 if a promise was broken.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from parts import COMMAND, Broken, sha256, shell, wait_for
from stages import FOR_EVER, Apart, Cell, Stage, Train

from robot_rl.data.episode_file import decode_episode
from robot_rl.data.episode_store import EpisodeStore, episode_files

STAGES = {"train": Train, "apart": Apart, "cell": Cell}
# Small, so that the time goes to faults. Nothing here depends on how well it learns.
SMALL = """task.image_size_px=32 task.max_steps=50 vision.channels=8 vision.augmented_copies=1
classifier.updates=100 agent.hidden_sizes=[32] agent.batch_size=32 agent.keypoints.per_camera=8
agent.keypoints.first_updates=50 agent.keypoints.refit_updates=20
agent.pretrain_updates=50 agent.base_policy.refit_updates=20"""
_CLONING_UPDATES = 50
_INSIDE = "ROBOT_RL_CAMPAIGN_INSIDE"


def robot_rl(*words: str) -> dict:
    done = subprocess.run([*COMMAND, *words, "--json"], capture_output=True, text=True)
    if done.returncode:
        raise Broken(f"{words[0]} failed: {done.stderr} {done.stdout[-1000:]}")
    return json.loads(done.stdout)


def inject(stage: Stage, count: int, rng: random.Random) -> Counter:
    """Each kind in turn, shuffled. Most come after a recovery, and the rest in the midst of one."""
    faults, done, names = stage.faults(), Counter(), []
    for command in stage.commands.values():
        command.start(FOR_EVER)
    stage.await_progress()
    for number in range(1, count + 1):
        names = names or rng.sample(list(faults), len(faults))
        if rng.random() < 0.6:
            stage.await_progress()
        time.sleep(rng.uniform(0, 2))
        print(f"{number}/{count}: {names[-1]}", file=sys.stderr, flush=True)
        faults[name := names.pop()]()
        done[name] += 1
    stage.await_progress()
    return done


def finish(stage: Stage) -> None:
    """Stops it, and resumes it up to a budget, at which it must end by itself."""
    for command in stage.commands.values():
        command.end(signal.SIGTERM)
    stores = EpisodeStore(stage.run / "episodes"), EpisodeStore(stage.robot / "outbox")
    steps = sum(e.steps for store in stores for e in store.summaries() if e.kind == "online")
    for command in stage.commands.values():
        command.start(f"steps={steps + 60}")
    for name, command in stage.commands.items():
        wait_for(f"the {name} to finish", lambda c=command: c.process.poll() is not None)
        if command.process.returncode:
            raise Broken(f"the last {name} failed: see {command.log}")


def audit(stage: Stage) -> dict:
    stage.witness.look()
    finished, files = stage.witness.sha256, stage.episodes()
    info = robot_rl("info", f"run={stage.run}", "verify=true")
    whole = {name for name in finished if name in files and sha256(files[name]) == finished[name]}
    folders = stage.run / "damaged" / "episodes", stage.robot / "damaged" / "outbox"
    said = "".join(command.log.read_text() for command in stage.commands.values())
    named = {
        n for folder in folders for n, path in episode_files(folder).items() if str(path) in said
    }
    apart = (named & stage.truncated) - whole
    stored = [decode_episode(path) for path in (stage.run / "episodes").glob("*.npz")]
    contents = {
        (e.actions.tobytes(), *(t.tobytes() for t in e.image_times_s.values())) for e in stored
    }
    online_steps = sum(episode.steps for episode in stored if episode.kind == "online")
    if info["updates"] < _CLONING_UPDATES + online_steps or "Traceback" in said:
        raise Broken(f"updates are missing, or a command crashed: see {stage.folder}")
    return {
        "finished_episodes": len(finished),
        "lost": len(finished.keys() - whole - apart),
        "duplicated": len(stored) - min(len(files), len(contents)),
        "truncated_and_restored": len(stage.truncated & whole),
        "truncated_and_named": len(apart),
        "kills_within_a_write": stage.kills_within_a_write,
        "longest_stop_s": round(max(stage.stops_s, default=0), 1),
        "longest_orphan_s": round(max(stage.orphans_s, default=0), 1),
    }


def enter_namespaces() -> None:
    """So that no network or mount of the machine is touched."""
    if _INSIDE not in os.environ:
        from robot_rl.vision.pretrained import load_pretrained

        load_pretrained(None)  # While there is a network.
        os.environ[_INSIDE] = "1"
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", "--mount", *sys.orig_argv])
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    shell("ip", "link", "set", "lo", "up")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="+", choices=STAGES)
    parser.add_argument("--faults", type=int, default=100, help="for each stage")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.stages != ["train"]:  # That one stays on loopback, and mounts nothing.
        enter_namespaces()
    top = Path(tempfile.mkdtemp(prefix="faults-"))
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(top / "jax"))
    print(f"Runs and logs are in {top}.", file=sys.stderr)
    recording = top / "recording"
    robot_rl("record", f"run={recording}", "episodes=3", f"seed={options.seed}", *SMALL.split())
    robot_rl("classifier", f"run={recording}")
    for name in options.stages:
        (top / name).mkdir()
        rng = random.Random(f"{name} {options.seed}")
        stage = STAGES[name](top / name, recording, random.Random(rng.random()))
        try:
            faults = inject(stage, options.faults, rng)
            finish(stage)
            result = audit(stage)
        except Broken as error:
            for command in stage.commands.values():
                print(command.log.read_text()[-3000:], file=sys.stderr)
            sys.exit(f"Broken: {error}")
        finally:
            stage.close()
        print(json.dumps({"stage": name, "seed": options.seed} | result | {"faults": faults}))
        if result["lost"] or result["duplicated"]:
            sys.exit("Broken: episodes were lost or duplicated.")


if __name__ == "__main__":
    main()
