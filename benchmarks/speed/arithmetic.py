"""How much multiplying a piece of work holds, and how fast this machine multiplies."""

import functools
import math
import time
from collections.abc import Callable, Iterator

import jax
import numpy as np
from jax.extend.core import jaxprs_in_params
from jax.interpreters.partial_eval import dce_jaxpr
from torch.utils.flop_counter import FlopCounterMode


def mean_ms(work: Callable[[], object], count: int) -> float:
    work()
    started_s = time.perf_counter()
    for _ in range(count):
        work()
    return (time.perf_counter() - started_s) / count * 1e3


def peak_gflop_s() -> float:
    """Of large square matrices, in the better of NumPy and JAX."""
    square = np.random.default_rng(0).random((1024, 1024), np.float32)
    on_device = jax.device_put(square)
    works = (lambda: square @ square, lambda: (on_device @ on_device).block_until_ready())
    return 2 * 1024**3 / min(mean_ms(work, 20) for work in works) / 1e6


def torch_gflop(work: Callable[[], object]) -> float:
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops() / 1e9


def matmuls_alone(function: Callable, *arguments: object) -> tuple[float, float]:
    """The GFLOP of the function's matrix multiplies, and the milliseconds that they take alone.

    That is in NumPy, with each one's operands already in the processor's cache.
    """
    whole = jax.make_jaxpr(function)(*arguments).jaxpr
    flop = total_ms = 0.0
    for dot in _dots(dce_jaxpr(whole, [True] * len(whole.outvars))[0]):
        (summed, _), (stacked, _) = dot.params["dimension_numbers"]
        left, right = (each.aval for each in dot.invars)
        inner, stack = (math.prod(left.shape[axis] for axis in axes) for axes in (summed, stacked))
        a, b = (np.ones(each.size, np.float32) for each in (left, right))
        a, b = a.reshape(stack, -1, inner), b.reshape(stack, inner, -1)
        flop += 2 * dot.outvars[0].aval.size * inner
        total_ms += mean_ms(functools.partial(np.matmul, a, b, a @ b), 50)
    return flop / 1e9, total_ms


def _dots(jaxpr: object) -> Iterator:
    for equation in jaxpr.eqns:
        if equation.primitive.name == "dot_general":
            yield equation
        for inner in jaxprs_in_params(equation.params):
            yield from list(_dots(inner)) * equation.params.get("length", 1)
