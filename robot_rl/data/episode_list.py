"""`episodes.txt` lists every episode that `episodes/` has held, to detect a deleted one."""

import contextlib
import re
from collections.abc import Container, Iterator
from pathlib import Path

from robot_rl.core.errors import Damaged, Missing
from robot_rl.core.files import quarantine_dir, read_json, write_atomically
from robot_rl.data.checkpoint_files import newest_metadata

_NAME = re.compile(r"(\d+|\*)-(\w+|\*)\.npz")  # A star stands for a number or id that is unknown.


def list_file(directory: Path) -> Path:
    """The path of the list. It lies beside the folder, to outlive the folder's deletion."""
    return directory.parent / f"{directory.name}.txt"


def append_to_list(directory: Path, *names: str) -> None:
    """Appends to the list, if it exists. After a failed write, the next update catches up."""
    index = list_file(directory)
    with contextlib.suppress(OSError):
        if index.stat().st_nlink > 1:  # The run was copied by links, as `bench` does.
            write_atomically(index, index.read_bytes())
        with index.open("a") as file:
            file.writelines(f"{name}\n" for name in names)


def remove_from_list(directory: Path, names: Container[str]) -> None:
    kept = (f"{name}\n" for name in _listed(directory) if name not in names)
    write_atomically(list_file(directory), "".join(kept).encode())


def update_list(directory: Path) -> None:
    """Creates the list if there is none, and adds the files that it lacks."""
    if not (index := list_file(directory)).exists():
        write_atomically(
            index, "".join(f"{name}\n" for name in _inferred_missing(directory)).encode()
        )
    listed = set(_listed(directory))
    if unlisted := [name for name in _present(directory) if name not in listed]:
        append_to_list(directory, *unlisted)


def listed_count(directory: Path) -> int:
    """The highest listed number plus one, so that a missing episode's number is not reused."""
    numbers = (_number_and_id(name)[0] for name in _listed(directory))
    return max((int(number) + 1 for number in numbers if number != "*"), default=0)


def missing_episodes(directory: Path) -> list[Missing]:
    """An error for each episode that should be in the folder or in quarantine, and is not."""
    index, advice = list_file(directory), ""
    if index.exists():
        advice = f" Put it back, or if it was meant to go, delete its line in {index}."
    expected = _listed(directory) if index.exists() else _inferred_missing(directory)
    held = {part for name in _present(directory) for part in _number_and_id(name)}
    absent = (name for name in expected if _id_or_number(name) not in held)
    return [Missing(directory / name, advice) for name in absent]


def _inferred_missing(directory: Path) -> list[str]:
    """For a run without a list: the missing episodes that other files and the numbering imply."""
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
    unexplained = gaps[len(absent) :]  # Assume that the known ids fill the earliest gaps.
    return [f"*-{name}.npz" for name in absent] + [f"{n:06d}-*.npz" for n in unexplained]


def _mentioned(run_path: Path) -> Iterator[list[str] | int]:
    """Yields the ids, or the count, of the episodes in the scores and the newest checkpoint."""
    with contextlib.suppress(Damaged, KeyError):
        yield list(read_json(run_path / "classifier/scores.json", 1, verify=True)["probabilities"])
    metadata = newest_metadata(run_path / "checkpoints")
    yield from (own.get("episodes", 0) for own in (metadata, metadata.get("backward", {})))


def _listed(directory: Path) -> list[str]:
    with contextlib.suppress(FileNotFoundError):
        text = list_file(directory).read_text(errors="replace")
        return list(dict.fromkeys(name[0] for name in _NAME.finditer(text)))
    return []


def _present(directory: Path) -> list[str]:
    files = [*directory.glob("*.npz"), *quarantine_dir(directory).glob("*.npz")]
    return sorted(path.name for path in files if re.fullmatch(r"\d+-\w+", path.stem))


def _number_and_id(name: str) -> tuple[str, str]:
    number, _, episode_id = name.removesuffix(".npz").partition("-")
    return number, episode_id


def _id_or_number(name: str) -> str:
    number, episode_id = _number_and_id(name)
    return number if episode_id == "*" else episode_id
