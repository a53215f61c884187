import subprocess

import pytest

from builders import in_process


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("e", "eval export"),
        ("export for", "format="),
        ("export format=", "lerobot mp4 policy"),
        ("train rig=se", "serl_http"),
        ("train wa", "wandb.project= wandb."),
        ("train agent.batch", "agent.batch_size="),
        ("train run=", ""),
    ],
)
def test_bash_completes(line, offered):
    words = f"robot-rl {line}"
    ask = f"COMP_LINE='{words}' COMP_POINT={len(words)} COMP_WORDS=({words.replace('=', ' = ')})"
    ask += '; COMP_WORDBREAKS=" ="; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))'
    ask += '; _robot_rl; echo "${COMPREPLY[@]}"'
    script = in_process("completion", "shell=bash")["script"]
    done = subprocess.run(["bash", "-c", f"{script}\n{ask}"], capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr) == (offered, "")
