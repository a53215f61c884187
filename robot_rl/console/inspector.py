"""The server's end of `inspection.py`. That program starts when the first episode is opened."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any


class Inspector:
    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None
        self._is_busy = threading.Lock()
        self._answers: dict[Path, dict[str, Any]] = {}  # Until they are fetched.

    def ask(self, run: Path, episode: Path) -> dict[str, Any]:
        """It never waits. While the answer is pending, ask again."""
        if (answer := self._answers.pop(episode, None)) is not None:
            return answer
        if self._is_busy.acquire(blocking=False):
            threading.Thread(target=self._fetch, args=[run, episode], daemon=True).start()
        return {"is_pending": True}

    def _fetch(self, run: Path, episode: Path) -> None:
        answer = {"unavailable": "its process ended. The terminal says why."}
        with contextlib.suppress(OSError, ValueError):
            if self._process is None or self._process.poll() is not None:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "robot_rl.console.inspection"],
                    env=os.environ | {"HF_HUB_OFFLINE": "1", "JAX_PLATFORMS": "cpu"},
                    stdin=subprocess.PIPE,  # It ends when this closes.
                    stdout=subprocess.PIPE,
                    text=True,
                    process_group=0,  # Out of reach of Ctrl-C.
                )
            assert self._process.stdin and self._process.stdout
            print(json.dumps([str(run), str(episode)]), file=self._process.stdin, flush=True)
            answer = json.loads(self._process.stdout.readline())
        self._answers = {episode: answer}
        self._is_busy.release()

    def close(self) -> None:
        if self._process:
            self._process.kill()
