"""Where PyTorch computes: on a GPU if it finds one."""

import functools

import torch


@functools.cache
def best_device() -> torch.device:
    """PyTorch takes a GPU's memory only as it needs it. CUDA_VISIBLE_DEVICES= leaves it alone."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    # With TF32, the features would differ from those of an actor that has no GPU.
    torch.backends.cudnn.allow_tf32 = False
    return torch.device("cuda")


def has_fast_bfloat16() -> bool:
    """Whether PyTorch computes on a CPU that has instructions for it. Emulation is slower."""
    return best_device().type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
