"""The two layers that Wan's VAE spends its time in. They give diffusers' results with fewer passes over memory."""

import torch
from diffusers import AutoencoderKLWan
from diffusers.models.autoencoders.autoencoder_kl_wan import WanCausalConv3d, WanRMS_norm
from torch.nn import functional


class CausalConv(WanCausalConv3d):
    """Makes no padded copy of its input, and does not multiply the zeros that come before the first frame."""

    def forward(self, x: torch.Tensor, cache_x: torch.Tensor | None = None) -> torch.Tensor:
        across, _, down, _, missing, _ = self._padding
        x, weight = x.contiguous(memory_format=torch.channels_last_3d), self.weight
        if missing and cache_x is not None:
            x = torch.cat([cache_x.contiguous(memory_format=torch.channels_last_3d), x], dim=2)
            missing -= cache_x.shape[2]
        if missing and x.shape[2] + missing == weight.shape[2]:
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


def lean(vae: AutoencoderKLWan) -> AutoencoderKLWan:
    """The same VAE, with these layers in place of diffusers'."""
    for module in vae.modules():
        if isinstance(module, WanCausalConv3d):
            module.__class__ = CausalConv
        elif isinstance(module, WanRMS_norm):
            module.__class__ = Norm
    return vae
