"""Where a block computes."""

import torch

from peermix.errors import InputError


def device_for(name: str, rank: int) -> torch.device:
    """Blocks on a machine with several GPUs take them in turn."""
    if name == "cpu":
        return torch.device(name)
    if not torch.cuda.is_available():
        raise InputError(f"device: is `{name}`, but PyTorch {torch.__version__} finds no GPU here")
    torch.backends.cudnn.allow_tf32 = False  # convolutions would otherwise round to 10 bits
    return torch.device(name, rank % torch.cuda.device_count())


def seed_generator(device: torch.device, seed: int) -> None:
    """That device's alone, which is far quicker than `torch.manual_seed`."""
    on_gpu = device.type == "cuda"
    (torch.cuda.default_generators[device.index] if on_gpu else torch.default_generator).manual_seed(seed)
