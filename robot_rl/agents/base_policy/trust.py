"""How far the clone may correct a frozen base policy: action = base + trust * (clone - base).

The trust starts at zero. It is the least-squares weight with which that blend predicts what the
operator did in interventions that the clone has not been fitted on.
"""

import numpy as np

from robot_rl.core.state_dict import Arrays

_PRIOR_STEPS = 10  # So that one short intervention proves little.
_MEMORY = 0.6  # Of the evidence, at each refit. It is about an earlier clone.
_MAX_GAIN = 0.25  # At each refit. Interventions show only where the base policy is at its worst.


def initial(max_correction: float) -> Arrays:
    numbers = {"trust": [0], "trust_evidence": [0, 0, 0], "max_correction": [max_correction]}
    return {name: np.array(values, np.float32) for name, values in numbers.items()}


def updated(
    statistics: Arrays, operator: np.ndarray, clone: np.ndarray, base: np.ndarray
) -> Arrays:
    """Each has a row for each new intervention step."""
    if not len(operator):
        return {}
    wanted, offered = operator - base, clone - base
    new = np.array([np.sum(wanted * offered), np.sum(offered**2), len(operator)], np.float32)
    agreement, squares, steps = evidence = _MEMORY * statistics["trust_evidence"] + new
    weight = agreement / max(squares, 1e-6) * steps / (steps + _PRIOR_STEPS)
    trust = np.clip(weight, 0, np.minimum(1, statistics["trust"] + _MAX_GAIN))
    return {"trust": trust.astype(np.float32), "trust_evidence": evidence}
