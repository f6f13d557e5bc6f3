"""Where torch computes."""

import torch

from tui_rl.errors import InputError, quoted


def check_device(name: str | None) -> torch.device:
    """GPUs are only counted: touching one would hold half a gigabyte of its memory."""
    try:
        device = torch.device(name or "cpu")
        if device.type != "cuda":
            torch.zeros(1, device=device).cpu()
        elif (device.index or 0) >= (count := torch.cuda.device_count()):
            found = {0: "no CUDA GPU", 1: "only 1 CUDA GPU"}.get(count, f"only {count} CUDA GPUs")
            raise RuntimeError(f"torch {torch.__version__} finds {found} on this machine")
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"device {quoted(name)}: {reason}. Use device=cpu.", "device") from None
    return device


def open_device(name: str | None) -> torch.device:
    device = check_device(name)
    if device.type == "cuda":
        torch.backends.cudnn.deterministic = True  # so that a run repeats exactly
    return device
