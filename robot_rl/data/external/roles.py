"""The names under which other tools record an action, a reward and their flags."""

import re
from collections.abc import Iterable

from robot_rl.data.external import columns as column

_GROUP = r"((next|complementary_(info|data)|infos?|meta|TimeLimit)[._])*"
# For each role that `columns=` can name: our preferred column name, and a pattern for others.
ROLES = {
    "action": (column.ACTION, r"actions?"),
    "reward": (column.REWARD, _GROUP + r"rewards?"),
    "success": (column.SUCCESS, _GROUP + r"(is_)?(episode_|task_)?(success(ful)?|succeed(ed)?)"),
    "done": (column.DONE, _GROUP + r"(is_)?dones?"),
    "truncated": (column.TRUNCATED, _GROUP + r"(is_)?(truncat(ed|ion)|time_?out)s?"),
    "terminated": ("next.terminated", _GROUP + r"(is_)?termina(ted|tion|l)s?"),
    "mask": ("next.mask", _GROUP + r"masks?"),
    "intervention": (
        column.BY_OPERATOR,
        r"(.*\.)?(is_)?((human_|expert_)?(interven(tion|ed?|ing)|takeover)s?(_flag|_mask|_active)?"
        r"|human(_control(led)?|_in_control)?)",
    ),
}


def named_for(role: str, keys: Iterable[str]) -> list[str]:
    return [key for key in keys if re.fullmatch(ROLES[role][1], key, re.IGNORECASE)]
