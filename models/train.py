"""Fine-tuning an adapter. Each rank runs `main`."""

import os
import shutil
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

import deepspeed
import torch
import torch.distributed as dist

from worldeval.errors import WorldEvalError
from worldeval.models import wan, zero
from worldeval.models.adapter import AdapterSpec, WorldModel
from worldeval.models.feed import Batch, feed
from worldeval.models.guide import Guide
from worldeval.models.job import Job
from worldeval.models.muon import warm_up_and_decay
from worldeval.models.objective import bell, flow_loss
from worldeval.store import atomic, write_json


def build(job: Job, config: dict[str, Any]) -> WorldModel:
    spec = AdapterSpec(**job.settings.model_dump(include={"wiring", "rank", "lora_alpha"}), actions=job.actions)
    vae = wan.load_vae(job.weights, job.precision, job.compile)
    sharded = job.settings.zero_stage == 3
    transformer = (
        zero.load_sharded(job.weights, config) if sharded else wan.load_transformer(job.weights, job.precision)
    )
    if job.settings.gradient_checkpointing:
        # ZeRO-3 frees a block's weights after its pass, which the other kind of checkpointing takes for an error.
        transformer.enable_gradient_checkpointing(partial(_checkpointed, reentrant=sharded))
    torch.manual_seed(job.seed)
    return WorldModel(transformer, spec, Guide.load(job.guide, vae)).train()


def _checkpointed(block: torch.nn.Module, hidden: torch.Tensor, *rest: object, reentrant: bool) -> torch.Tensor:
    # The reentrant kind gives the LoRA no gradients unless an input asks for one.
    return torch.utils.checkpoint.checkpoint(block, hidden.requires_grad_(), *rest, use_reentrant=reentrant)


def _loss(engine: deepspeed.DeepSpeedEngine, job: Job, batch: Batch) -> torch.Tensor:
    sigma = batch.sigma
    losses = flow_loss(lambda noisy: engine(noisy, sigma, batch.scene, batch.guidance), batch.clean, batch.noise, sigma)
    return (losses * bell(sigma, job.settings.shift) if job.settings.bell_weighting else losses).mean()


def _save_progress(engine: deepspeed.DeepSpeedEngine, job: Job, losses: list[float]) -> None:
    tag = f"step{len(losses)}"
    engine.save_checkpoint(job.resume, tag, {"losses": losses}, save_latest=False, exclude_frozen_parameters=True)
    for file in (job.resume / tag).iterdir():  # or a power cut could take this save, after the last one was deleted
        with file.open("rb") as written:
            os.fsync(written)
    dist.barrier()
    if dist.get_rank() == 0:
        with atomic(job.resume / "latest") as latest:
            latest.write_text(tag)
        for older in set(job.resume.glob("step*")) - {job.resume / tag}:
            shutil.rmtree(older)
    dist.barrier()


@wan.fastest_attention()  # in the backward pass too, which repeats each block's forward pass
def train(job: Job) -> None:
    zero.start()
    settings, rank, ranks = job.settings, dist.get_rank(), dist.get_world_size()
    config = zero.configure(settings, job.precision, ranks)
    model = build(job, config)
    rotations = {name: table.clone() for name, table in model.transformer.rope.named_buffers()}
    optimiser = torch.optim.AdamW(model.trained().values(), settings.learning_rate, betas=(0.9, 0.99), fused=True)
    engine = deepspeed.initialize(model=model, optimizer=optimiser, config=config)[0]
    for name, table in rotations.items():  # DeepSpeed's bf16 would round the position tables, which sampling does not
        setattr(model.transformer.rope, name, table.to(wan.device()))
    if settings.zero_stage == 2:  # ZeRO-3 fetches weights in hooks on every layer, which would break up the graph
        wan.compile_blocks(model.transformer, job.compile)

    losses: list[float] = []
    if (job.resume / "latest").exists():
        if not all(map(zipfile.is_zipfile, job.resume.glob(f"{(job.resume / 'latest').read_text()}/*.pt"))):
            raise WorldEvalError(f"The last save is damaged. Delete {job.resume} to train from the start.")
        losses = engine.load_checkpoint(job.resume, load_module_strict=False)[1]["losses"]
    size = config["train_micro_batch_size_per_gpu"]
    for step, batches in enumerate(feed(job, model.guide, len(losses), slice(rank, None, ranks), size), len(losses)):
        for group in optimiser.param_groups:
            group["lr"] = settings.learning_rate * (warm_up_and_decay(step, job.steps) if settings.decay else 1)
        total = torch.zeros((), device=wan.device())
        for batch in batches:
            loss = _loss(engine, job, batch)
            engine.backward(loss)
            engine.step()
            total += loss.detach() * size / settings.batch_size
        dist.all_reduce(total)
        if not total.isfinite():
            raise WorldEvalError(f"The loss is not finite at step {step + 1}. Lower train.learning_rate.")
        losses.append(total.item())
        if len(losses) % settings.save_every == 0:
            _save_progress(engine, job, losses)
        if rank == 0:
            print(f"step {len(losses)}", flush=True)

    with deepspeed.zero.GatheredParameters(list(model.trained().values())):
        if rank == 0:
            with atomic(job.output) as folder:
                model.save(folder)
                write_json(folder / "losses.json", losses)
    dist.barrier()
    dist.destroy_process_group()


def main(job: Path) -> None:
    train(Job.model_validate_json(job.read_bytes()))
