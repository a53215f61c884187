"""A script for the shell that completes commands, keys and their choices.

The script lists them all, so that pressing Tab does not start Python.
"""

from collections.abc import Mapping
from typing import Any, Literal, get_args, get_origin

from robot_rl.cli.handlers import CommandResult
from robot_rl.settings.layers import GROUPS, KEY_TYPES
from robot_rl.settings.packaged import choices
from robot_rl.settings.schema.types import bare

# Given the command and the word so far, it sets `offers`.
_OFFERS = r"""_robot_rl_offers() {
    if [[ -z $1 ]]; then
        offers='@COMMANDS@ --help --version'
    elif [[ $2 == *=* ]]; then
        case "$1 ${2%%=*}" in
@VALUES@
        esac
    else
        case "$1" in
@KEYS@
        esac
        offers="$offers --config --json --help"
        [[ $2 == *.* ]] && offers='@DOTTED@'
    fi
}
"""
_SHELLS = {
    "bash": r"""_robot_rl() {
    local line="${COMP_LINE:0:COMP_POINT}" offers="" command="${COMP_WORDS[1]}" before=""
    local word="${line##* }"
    (( COMP_CWORD == 1 )) && command=""
    [[ ${COMP_WORDS[COMP_CWORD-1]} == --config ]] || _robot_rl_offers "$command" "$word"
    [[ $word == *=* && $COMP_WORDBREAKS != *=* ]] && before="${word%%=*}="
    COMPREPLY=($(compgen -P "$before" -W "$offers" -- "${word#*=}"))
    [[ ${COMPREPLY[0]} == *[=.] ]] && compopt -o nospace 2>/dev/null
    return 0
}
complete -o default -F _robot_rl robot-rl""",
    "zsh": r"""_robot_rl() {
    local offers="" command="$words[2]"
    (( CURRENT == 2 )) && command=""
    [[ $words[CURRENT-1] == --config ]] || _robot_rl_offers "$command" "$PREFIX"
    compset -P 1 '*='
    local -a all=(${=offers})
    compadd -Q -S '' -- ${(M)all:#*[=.]}
    compadd -- ${all:#*[=.]}
    (( compstate[nmatches] )) || _files
}
(( $+functions[compdef] )) || { autoload -U compinit && compinit -i }
compdef _robot_rl robot-rl""",
}


def command(shell: str, commands: Mapping[str, Any]) -> CommandResult:
    """The completion script. Where it has no words to offer, the shell offers files."""
    values = {f"*' {group}'": choices(group) for group in GROUPS}
    values["*' agent'"] = sorted({*choices("agent"), *choices("gym/agent")})
    values |= {f"*' {key}'": words for key, kind in KEY_TYPES.items() if (words := _words(kind))}
    dotted = [key for key in KEY_TYPES if "." in key and key == key.lower()]
    sections = sorted({f"{key.partition('.')[0]}." for key in dotted})
    keys = {}
    for name, command in commands.items():
        own = [*["run"] * (name != "bench"), *command.options, *command.keys]
        keys[name] = [f"{key}=" for key in own] + sections * bool(command.keys)
        for key, option in command.options.items():
            values = {f"'{name} {key}'": _words(option.kind)} | values
    fillings = {
        "@COMMANDS@": " ".join(commands),
        "@VALUES@": _cases({pattern: words for pattern, words in values.items() if words}),
        "@KEYS@": _cases(keys),
        "@DOTTED@": " ".join(f"{key}=" for key in dotted),
    }
    text = _OFFERS + _SHELLS[shell]
    for mark, filling in fillings.items():
        text = text.replace(mark, filling)
    return CommandResult({"script": text}, text)


def _words(kind: Any) -> list[str]:
    if (kind := bare(kind)) is bool:
        return ["true", "false"]
    return list(get_args(kind)) if get_origin(kind) is Literal else []


def _cases(words: dict[str, list[str]]) -> str:
    return "\n".join(
        f"            {key}) offers='{' '.join(own)}' ;;" for key, own in words.items()
    )
