"""A script for the shell that completes commands, keys and their choices.

It holds them all, so a press of Tab starts no Python.
"""

from typing import Any, Literal, get_args, get_origin

from robot_rl.cli.commands import COMMANDS
from robot_rl.cli.config import GROUPS, choices
from robot_rl.cli.key_values import KEY_TYPES

_FOR_ZSH = "autoload -U +X compinit bashcompinit && compinit -i && bashcompinit\n"
_SCRIPT = r"""_robot_rl() {
    local line="${COMP_LINE:0:COMP_POINT}" words="" before=""
    local word="${line##* }"
    local key="${word%%=*}" value="${word#*=}"
    # Bash completes only what follows an equals sign, and zsh the whole word.
    [[ -z $ZSH_VERSION && $COMP_WORDBREAKS == *=* ]] || before="$key="
    if (( COMP_CWORD == 1 )); then
        COMPREPLY=($(compgen -W '@COMMANDS@ --help --version' -- "$word"))
    elif [[ $word == *=* ]]; then
        case "${COMP_WORDS[1]} $key" in
@VALUES@
        esac
        COMPREPLY=($(compgen -P "$before" -W "$words" -- "$value"))
    elif [[ ${COMP_WORDS[COMP_CWORD-1]} != --config ]]; then
        case "${COMP_WORDS[1]}" in
@KEYS@
        esac
        [[ $word == *.* ]] && words="$words @DOTTED@"
        COMPREPLY=($(compgen -W "$words --config --json --help" -- "$word"))
        [[ -z $ZSH_VERSION && ${COMPREPLY[0]} == *[=.] ]] && compopt -o nospace 2>/dev/null
    fi
    return 0
}
complete -o default -F _robot_rl robot-rl"""


def script(shell: str) -> str:
    """Where it has no words to offer, the shell offers files."""
    values = {f"*' {group}'": choices(group) for group in GROUPS}
    values["*' agent'"] = sorted({*choices("agent"), *choices("gym/agent")})
    values |= {f"*' {key}'": words for key, kind in KEY_TYPES.items() if (words := _words(kind))}
    dotted = [key for key in KEY_TYPES if "." in key and key == key.lower()]
    sections = sorted({f"{key.partition('.')[0]}." for key in dotted})
    keys = {}
    for name, command in COMMANDS.items():
        own = [*["run"] * (name != "bench"), *command.options, *command.keys]
        keys[name] = [f"{key}=" for key in own] + sections * bool(command.keys)
        for key, option in command.options.items():
            values = {f"'{name} {key}'": _words(option.kind)} | values
    fillings = {
        "@COMMANDS@": " ".join(COMMANDS),
        "@VALUES@": _cases({pattern: words for pattern, words in values.items() if words}),
        "@KEYS@": _cases(keys),
        "@DOTTED@": " ".join(f"{key}=" for key in dotted),
    }
    text = _FOR_ZSH * (shell == "zsh") + _SCRIPT
    for mark, filling in fillings.items():
        text = text.replace(mark, filling)
    return text


def _words(kind: Any) -> list[str]:
    if kind is bool:
        return ["true", "false"]
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    is_optional = type(None) in get_args(kind)
    return _words(get_args(kind)[0]) if is_optional else []


def _cases(words: dict[str, list[str]]) -> str:
    return "\n".join(f"            {key}) words='{' '.join(own)}' ;;" for key, own in words.items())
