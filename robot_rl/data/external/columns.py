"""The names under which other tools record an action, a reward and their flags."""

import re
from collections.abc import Iterable

# LeRobot's columns, and those that we add so that an export loses less.
STATE, ACTION, CAMERAS = "observation.state", "action", "observation.images."
REWARD, DONE, SUCCESS, TRUNCATED = "next.reward", "next.done", "next.success", "next.truncated"
BY_OPERATOR = "complementary_info.is_intervention"
SHOWS_SUCCESS = "complementary_info.shows_success"
TOOL_POSES = "complementary_info.tool_poses"
IS_BACKWARD = "complementary_info.is_backward"
_GROUP = r"((next|complementary_(info|data)|infos?|meta|TimeLimit)[._])*"
# For each role that `columns=` can name: our preferred column name, and a pattern for others.
ROLES = {
    "action": (ACTION, r"actions?"),
    "reward": (REWARD, _GROUP + r"rewards?"),
    "success": (SUCCESS, _GROUP + r"(is_)?(episode_|task_)?(success(ful)?|succeed(ed)?)"),
    "done": (DONE, _GROUP + r"(is_)?dones?"),
    "truncated": (TRUNCATED, _GROUP + r"(is_)?(truncat(ed|ion)|time_?out)s?"),
    "terminated": ("next.terminated", _GROUP + r"(is_)?termina(ted|tion|l)s?"),
    "mask": ("next.mask", _GROUP + r"masks?"),
    "intervention": (
        BY_OPERATOR,
        r"(.*\.)?(is_)?((human_|expert_)?(interven(tion|ed?|ing)|takeover)s?(_flag|_mask|_active)?"
        r"|human(_control(led)?|_in_control)?)",
    ),
}


def named_for(role: str, keys: Iterable[str]) -> list[str]:
    return [key for key in keys if re.fullmatch(ROLES[role][1], key, re.IGNORECASE)]
