"""Putting a world model under DeepSpeed ZeRO."""

from pathlib import Path
from typing import Any

import deepspeed
import torch
import torch.distributed as dist
from diffusers import WanTransformer3DModel
from safetensors import safe_open

from worldeval.config import TrainConfig
from worldeval.errors import WorldEvalError
from worldeval.models import wan


def start() -> None:
    # Otherwise the first start on a CPU spends minutes compiling a shared-memory all-reduce.
    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
    if torch.cuda.is_available():
        torch.cuda.set_device(wan.device())
    deepspeed.init_distributed("nccl" if torch.cuda.is_available() else "gloo", verbose=False)


def configure(settings: TrainConfig, precision: str, ranks: int) -> dict[str, Any]:
    share = settings.batch_size // ranks
    return {
        "train_batch_size": settings.batch_size,
        "train_micro_batch_size_per_gpu": max(n for n in range(1, settings.micro_batch_size + 1) if share % n == 0),
        "gradient_clipping": 1.0,
        "bf16": {"enabled": precision == "bf16"},
        # The default buckets are gigabytes, and are allocated anew in every step.
        "zero_optimization": {"stage": settings.zero_stage, "reduce_bucket_size": 4_000_000},
        "zero_allow_untested_optimizer": True,
    }


def load_sharded(folder: Path, config: dict[str, Any]) -> WanTransformer3DModel:
    """Build the transformer already partitioned, then fill it a tensor at a time. No rank ever holds all of it."""
    with deepspeed.zero.Init(config_dict_or_path=config):
        transformer = WanTransformer3DModel.from_config(WanTransformer3DModel.load_config(folder / "transformer"))
    unfilled = dict(transformer.named_parameters())
    for file in sorted((folder / "transformer").glob("*.safetensors")):
        with safe_open(file, "pt") as tensors:
            for name in sorted(unfilled.keys() & tensors.keys()):
                parameter = unfilled.pop(name)
                with deepspeed.zero.GatheredParameters([parameter], modifier_rank=0):
                    if dist.get_rank() == 0:
                        parameter.data.copy_(tensors.get_tensor(name))
    if unfilled:
        raise WorldEvalError(f"{folder} lacks the transformer's {next(iter(unfilled))}. Download the weights again.")
    return transformer
