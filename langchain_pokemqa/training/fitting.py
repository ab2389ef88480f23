"""Low-rank fine-tuning on an endless stream of generated examples."""

import gc
import json
import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils import parametrize
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from langchain_pokemqa.encoders.adapters import DOWN, UP
from langchain_pokemqa.encoders.bert import Bert, best_device, has_fast_bfloat16
from langchain_pokemqa.progress import progress

Batch = list[Tensor]
_CHECKPOINTS = 4
logger = logging.getLogger(__name__)


class _LowRank(nn.Module):
    def __init__(self, weight: Tensor, rank: int) -> None:
        super().__init__()
        rows, columns = weight.shape
        self.up = nn.Parameter(torch.zeros(rows, rank))
        self.down = nn.Parameter(torch.randn(rank, columns) / columns**0.5)

    def forward(self, weight: Tensor) -> Tensor:
        return torch.addmm(weight, self.up, self.down)


class _Batches(IterableDataset[Batch]):
    def __init__(self, batches: Callable[[int], Iterator[Batch]]) -> None:
        self._batches = batches

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        return self._batches(worker.id if worker else 0)


def add_adapters(bert: Bert, rank: int, frozen_layers: int = 0) -> None:
    """Freeze the encoder's matrices, and give those in its layers a trainable low-rank change."""
    bert.tokens.weight.requires_grad = bert.positions.weight.requires_grad = False
    if frozen_layers:  # nothing below them learns either, which spares their backward pass
        bert.requires_grad_(False)
        bert.layers[frozen_layers:].requires_grad_()
    for module in list(bert.layers[frozen_layers:].modules()):
        for name, weight in list(module.named_parameters(recurse=False)):
            if weight.dim() == 2:
                weight.requires_grad = False
                parametrize.register_parametrization(module, name, _LowRank(weight, rank))


def fit(
    network: nn.Module,
    loss: Callable[[Batch], Tensor],
    batches: Callable[[int], Iterator[Batch]],
    steps: int,
    rate: float,
) -> None:
    """`batches` takes a seed, so that each worker process makes different examples."""
    device = best_device()
    on_gpu = device.type == "cuda"
    mixed = has_fast_bfloat16(device)
    network.to(device).train()
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, rate, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (0.05 * steps), 1 - step / steps)
    )
    workers = min(4, os.cpu_count() or 1) if on_gpu else 0
    stream = iter(DataLoader(_Batches(batches), batch_size=None, num_workers=workers))
    # The mean of checkpoints does better on unseen wording than the last of them, which overfits.
    checkpoints = {steps * part // _CHECKPOINTS - 1 for part in range(1, _CHECKPOINTS + 1)} - {-1}
    means = [torch.zeros_like(parameter) for parameter in trained]
    gc.freeze()  # the corpora are millions of objects that the collector need not visit
    for step in progress(range(steps), "Training"):
        with (
            torch.autocast(device.type, torch.bfloat16, mixed),
            parametrize.cached(),
            sdpa_kernel(SDPBackend.MATH),  # the fused kernels are slower on texts this short
        ):
            value = loss([tensor.to(device, non_blocking=True) for tensor in next(stream)])
        torch.autograd.backward(value)
        nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        if step % 100 == 0 or step == steps - 1:
            logger.info("step %d: loss %.4f", step, value.item())
        if step in checkpoints:
            for mean, parameter in zip(means, trained, strict=True):
                mean += parameter.detach() / len(checkpoints)
    for mean, parameter in zip(means, trained, strict=True):
        parameter.data = mean


def _trained(network: nn.Module) -> dict[str, Tensor]:
    return {
        name.replace(".parametrizations", "").replace(".0.up", UP).replace(".0.down", DOWN): value
        for name, value in network.named_parameters()
        if value.requires_grad
    }


def save_adapter(network: nn.Module, path: Path, settings: dict[str, Any]) -> None:
    tensors = {name: value.detach().half().cpu() for name, value in _trained(network).items()}
    path.write_bytes(save(tensors, {"settings": json.dumps(settings)}))
