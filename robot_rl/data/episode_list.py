"""`episodes.txt` names each episode that `episodes/` has held, so that a deleted one is missed."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from robot_rl.core.errors import Damaged, Missing
from robot_rl.core.files import aside, read_json, write_atomically
from robot_rl.data.checkpoint_files import newest_metadata

_NAME = re.compile(r"(\d+|\*)-(\w+|\*)\.npz")  # A star stands for a number or id that is unknown.


def index_file(directory: Path) -> Path:
    """Beside the folder, which may be deleted whole."""
    return directory.parent / f"{directory.name}.txt"


def add_to_index(directory: Path, *names: str) -> None:
    """If there is one. What a full disk keeps out is added by the next `update_index`."""
    index = index_file(directory)
    with contextlib.suppress(OSError):
        if index.stat().st_nlink > 1:  # The run was copied by links, as `bench` does.
            write_atomically(index, index.read_bytes())
        with index.open("a") as file:
            file.writelines(f"{name}\n" for name in names)


def update_index(directory: Path) -> None:
    """Starts it if there is none, and adds the files that it lacks."""
    if not (index := index_file(directory)).exists():
        write_atomically(index, "".join(f"{name}\n" for name in _traced(directory)).encode())
    listed = set(_listed(directory))
    if unlisted := [name for name in _present(directory) if name not in listed]:
        add_to_index(directory, *unlisted)


def listed_count(directory: Path) -> int:
    """One more than the highest number, so that a missing episode's is not given to another."""
    numbers = (_number_and_id(name)[0] for name in _listed(directory))
    return max((int(number) + 1 for number in numbers if number != "*"), default=0)


def missing_episodes(directory: Path) -> list[Missing]:
    """Those that were set aside as damaged are not among them."""
    index, advice = index_file(directory), ""
    if index.exists():
        advice = f" Put it back, or if it was meant to go, delete its line in {index}."
    expected = _listed(directory) if index.exists() else _traced(directory)
    held = {part for name in _present(directory) for part in _number_and_id(name)}
    absent = (name for name in expected if _id_or_number(name) not in held)
    return [Missing(directory / name, advice) for name in absent]


def _traced(directory: Path) -> list[str]:
    """With no index: the absent episodes that other files and the numbers imply."""
    ids = [path.name.partition(".")[0] for path in directory.glob("[0-9a-f]*.labels.json")]
    present = [_number_and_id(name) for name in _present(directory)]
    numbers = {int(number) for number, _ in present}
    count = max(numbers, default=-1) + 1
    for known in _mentioned(directory.parent) if directory.name == "episodes" else ():
        if isinstance(known, int):
            count = max(count, known)
        elif not present or any(name in known for _, name in present):  # Or it is another run's.
            ids += known
    absent = sorted(set(ids) - {name for _, name in present})
    gaps = [number for number in range(count) if number not in numbers]
    unexplained = gaps[len(absent) :]  # Those that are known by id are most often the earlier.
    return [f"*-{name}.npz" for name in absent] + [f"{n:06d}-*.npz" for n in unexplained]


def _mentioned(run_path: Path) -> Iterator[list[str] | int]:
    """The ids, or how many, that the classifier's scores and the newest checkpoint know of."""
    with contextlib.suppress(Damaged, KeyError):
        yield list(read_json(run_path / "classifier/scores.json", 1, verify=True)["probabilities"])
    metadata = newest_metadata(run_path / "checkpoints")
    yield from (own.get("episodes", 0) for own in (metadata, metadata.get("backward", {})))


def _listed(directory: Path) -> list[str]:
    with contextlib.suppress(FileNotFoundError):
        text = index_file(directory).read_text(errors="replace")
        return list(dict.fromkeys(name[0] for name in _NAME.finditer(text)))
    return []


def _present(directory: Path) -> list[str]:
    files = [*directory.glob("*.npz"), *aside(directory).glob("*.npz")]
    return sorted(path.name for path in files if re.fullmatch(r"\d+-\w+", path.stem))


def _number_and_id(name: str) -> tuple[str, str]:
    number, _, episode_id = name.removesuffix(".npz").partition("-")
    return number, episode_id


def _id_or_number(name: str) -> str:
    number, episode_id = _number_and_id(name)
    return number if episode_id == "*" else episode_id
