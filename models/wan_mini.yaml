# `make wan-mini` records this footage, which has no evaluation scene in it, and runs `worldeval pretrain` on this file.
data:
  - path: ../pretraining/data
clip: {height: 64, width: 64, frames: 13, per_episode: 1}
output: ../pretraining/wan_mini
vae_steps: 3000
transformer_steps: 5000
