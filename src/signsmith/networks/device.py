"""Where and in what precision torch computes: on a GPU where there is one, and in bf16 where that is fast."""

import functools

import numpy as np
import torch


@functools.cache
def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@functools.cache
def has_fast_bf16() -> bool:
    """Where it is emulated, it is slower than float32."""
    if device().type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_tile"))


def autocast() -> torch.autocast:
    """Wrap forward passes in this. Weights stay float32."""
    return torch.autocast(device().type, torch.bfloat16, enabled=has_fast_bf16())


def hardware() -> str:
    """Scores repeat exactly on the same hardware, and only closely on another."""
    name = torch.cuda.get_device_name() if device().type == "cuda" else f"CPU {torch.backends.cpu.get_cpu_capability()}"
    return f"{name}, {'bf16' if has_fast_bf16() else 'float32'}"


def seed_everything(seed: int) -> None:
    torch.manual_seed(seed)
    if device().type == "cuda":
        torch.use_deterministic_algorithms(True)


def as_tensor(array: np.ndarray) -> torch.Tensor:
    """A copy on the device, so the array may be read-only."""
    return torch.tensor(array, device=device())


def as_array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().float().cpu().numpy()
