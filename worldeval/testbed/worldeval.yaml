# The demo's project. Paths are relative to this file, and `worldeval run` on it evaluates again.
preset: mini

data:
  - {path: data/scenes, use: scenes}
  - {path: data/demonstrations, use: training, demonstrations: true}
  - {path: data/attempts, use: training}  # careless tries, most of which fail
  - {path: rollouts, use: training}  # by half of the checkpoints, on starts of their own

policies:
  - {name: regression, checkpoints: checkpoints/regression, loader: "worldeval.testbed.policies:Policy", batch_size: 128}
  - {name: diffusion, checkpoints: checkpoints/diffusion, loader: "worldeval.testbed.policies:Policy", batch_size: 128}

score:
  real_results: real.csv  # the simulator's outcomes, used only to score the ranking
