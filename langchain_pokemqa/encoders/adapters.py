"""Trained parts, kept as low-rank changes to a Hub model so that they fit in the wheel."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import nn

from langchain_pokemqa.encoders.bert import best_device, has_fast_bfloat16

SHIPPED = Path(__file__).parent.parent / "weights"
UP, DOWN = ".up", ".down"


def read_settings(path: Path) -> Any:
    with safe_open(path, "pt") as weights:
        return json.loads(weights.metadata()["settings"])


@torch.no_grad()
def apply_adapter(network: nn.Module, path: Path) -> None:
    """Merge the file into the pretrained network, and ready it for inference."""
    trained = {name: value.float() for name, value in load_file(path).items()}
    for name, parameter in network.named_parameters():
        if name in trained:
            parameter.copy_(trained[name])
        elif name + UP in trained:
            parameter.addmm_(trained[name + UP], trained[name + DOWN])
    device = best_device()
    # Both parts were trained in bfloat16, which runs up to four times as fast where a CPU has it.
    is_halved = device.type == "cpu" and has_fast_bfloat16(device)
    network.to(device, torch.bfloat16 if is_halved else torch.float32).eval()
