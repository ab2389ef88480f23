"""Trained parts, kept as low-rank changes to a Hub model so that they fit in the wheel."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import nn

from langchain_pokemqa.encoders.bert import best_device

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
    network.to(best_device()).eval()
