"""Trains on Meta-World tasks from pixels and demonstrations, and prints a JSON line for each.

python benchmarks/meta_world runs/meta_world assembly box-close --seeds 1 2 --steps 0 10000

It makes its own venv, because Meta-World pins an older MuJoCo. Run it again to go on.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
REQUIREMENTS = "metaworld==3.1.1", "mujoco==3.3.0", "imageio==2.39.0"


def make_venv(folder: Path) -> Path:
    """A venv with Meta-World, which takes every other package from the one that runs this."""
    python = folder / "bin" / "python"
    if not (done := folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run(
            [python, "-m", "pip", "install", "-q", "--no-deps", *REQUIREMENTS], check=True
        )
        (packages,) = folder.glob("lib/python*/site-packages")
        ours = next(path for path in sys.path if path.endswith("site-packages"))
        (packages / "robot_rl.pth").write_text(f"import site; site.addsitedir({ours!r})\n")
        done.touch()
    return python


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", required=True)
    parser.add_argument("--steps", type=int, nargs="+", default=[10_000], help="when to evaluate")
    parser.add_argument("--demos", type=int, default=20)
    parser.add_argument("--trials", type=int, default=50)
    options = parser.parse_args()
    python = make_venv(options.folder.resolve() / "venv")
    environment = os.environ | {"PYTHONPATH": str(HERE)}

    def call(*words: object) -> bytes:
        line = [python, "-P", "-m", *map(str, words)]
        return subprocess.run(line, stdout=subprocess.PIPE, check=True, env=environment).stdout

    def robot_rl(*words: str) -> dict:
        return json.loads(call("robot_rl", *words, "--json"))

    for seed, task in itertools.product(options.seeds, options.tasks):
        folder = options.folder / f"{task}-{options.demos}-{seed}"
        run = f"run={folder / 'run'}"
        if not (folder / "run").exists():
            call("demonstrate", task, options.demos, seed, folder / "demos")
            robot_rl("import", run, f"source={folder / 'demos'}")
        for steps in options.steps:
            if not (file := folder / f"{steps}.json").exists():
                keys = "task=gym", "task.id=meta_world_env:MetaWorld-v0", f"task.kwargs.name={task}"
                train = robot_rl("train", run, *keys, f"seed={seed}", f"steps={steps}")
                trials = robot_rl("eval", run, f"episodes={options.trials}")
                names = {"task": task, "seed": seed, "demos": options.demos, "steps": steps}
                file.write_text(json.dumps(names | {"eval": trials, "train": train}))
            print(file.read_text(), flush=True)


if __name__ == "__main__":
    main()
