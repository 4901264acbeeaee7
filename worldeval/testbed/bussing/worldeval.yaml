# The closed-loop demo's project. The task outlasts a chunk of actions, so `worldeval run` on it closes the loop.
preset: mini
scenes_per_task: 120
train: {sketch_steps: 7000}

data:
  - {path: data/scenes, use: scenes}
  - {path: data/demonstrations, use: training, demonstrations: true}
  - {path: data/attempts, use: training}  # careless tries, most of which fail
  - {path: rollouts, use: training}  # by half of the checkpoints, on starts of their own

policies:
  - {name: naive, checkpoints: checkpoints/naive, loader: "worldeval.testbed.bussing.policies:Policy", batch_size: 128}
  - {name: recovering, checkpoints: checkpoints/recovering, loader: "worldeval.testbed.bussing.policies:Policy", batch_size: 128}

score:
  real_results: real.csv  # the simulator's outcomes, used only to score the ranking
