# `make wan-mini` records this footage, which has no evaluation scene in it, and runs `worldeval pretrain` on this file.
footage:
  - data: [{path: ../pretraining/data/short}]
    clip: {height: 64, width: 64, frames: 13, per_episode: 1}
  - data: [{path: ../pretraining/data/long}]
    clip: {cameras: [cam_high, cam_side], height: 64, width: 64, frames: 5, seconds_per_frame: 0.2}
output: ../pretraining/wan_mini
vae_steps: 8000
transformer_steps: 3000
