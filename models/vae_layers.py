"""The layers that Wan's VAE spends its time in. They give diffusers' results with fewer passes over memory."""

from collections.abc import Callable
from functools import cache

import torch
from diffusers import AutoencoderKLWan
from diffusers.models.autoencoders.autoencoder_kl_wan import WanCausalConv3d, WanResidualBlock, WanRMS_norm, WanUpsample
from torch.nn import functional

Frames = torch.Tensor  # (B, C, T, H, W)
PAST = 2  # frames that a convolution looks back on


def _joined(before: Frames | None, x: Frames) -> Frames:
    parts = [each.movedim(1, -1) for each in (before, x) if each is not None]
    return (parts[0].contiguous() if before is None else torch.cat(parts, dim=1)).movedim(-1, 1)


class CausalConv(WanCausalConv3d):
    """Makes no padded copy of its input, and does not multiply the zeros that come before the first frame."""

    def forward(self, x: Frames, cache_x: Frames | None = None) -> Frames:
        return self.last(x.shape[2], _joined(cache_x if self._padding[4] else None, x))

    def last(self, count: int, x: Frames) -> Frames:
        """For the last `count` frames of `x`."""
        across, _, down, _, past, _ = self._padding
        missing, weight = past + count - x.shape[2], self.weight
        if missing and count + past == weight.shape[2]:
            weight = weight[:, :, missing:]
        elif missing:
            x = functional.pad(x, (0, 0, 0, 0, missing, 0))
        if x.is_cpu and torch.backends.mkldnn.is_available():  # for a batch of one, torch would pick a slow kernel
            return torch.mkldnn_convolution(x, weight, self.bias, (0, down, across), self.stride, self.dilation, 1)
        return functional.conv3d(x, weight, self.bias, self.stride, (0, down, across))


class Norm(WanRMS_norm):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        gain = self.gamma.flatten()
        return functional.rms_norm(x.movedim(1, -1), gain.shape, gain, eps=1e-24).movedim(-1, 1)


class Residual(WanResidualBlock):
    """Remembers the frames before a chunk without copying them."""

    compiled = False

    def forward(self, x: Frames, feat_cache: list[Frames | None], feat_idx: list[int]) -> Frames:
        mine = slice(feat_idx[0], feat_idx[0] + 2)
        feat_idx[0] += 2
        before = feat_cache[mine]
        # After the first few chunks the shapes repeat, and the decoder's are the encoder's.
        steady = self.compiled and before[0] is not None and before[0].shape[2] == x.shape[2] + PAST
        x, feat_cache[mine] = (_compiled() if steady else _chunk)(self, _joined(None, x), before)
        return x


def _chunk(block: Residual, x: Frames, before: list[Frames | None]) -> tuple[Frames, list[Frames]]:
    skip, seen = block.conv_shortcut(x), []
    for norm, convolve, past in zip((block.norm1, block.norm2), (block.conv1, block.conv2), before, strict=True):
        seen.append(_joined(None if past is None else past[:, :, -PAST:], functional.silu(norm(x), inplace=True)))
        x = convolve.last(x.shape[2], seen[-1])
    return x.add_(skip), seen


@cache
def _compiled() -> Callable[..., tuple[Frames, list[Frames]]]:
    """Not on import, since the compiler takes seconds to load."""
    return torch.compile(_chunk, dynamic=False)


LEAN = {WanCausalConv3d: CausalConv, WanRMS_norm: Norm, WanResidualBlock: Residual, WanUpsample: torch.nn.Upsample}


def lean(vae: AutoencoderKLWan, compiled: bool = False) -> AutoencoderKLWan:
    """The same VAE, with these layers in place of diffusers'."""
    for module in vae.modules():
        module.__class__ = LEAN.get(type(module), type(module))
        if isinstance(module, Residual):
            module.compiled = compiled
    return vae
