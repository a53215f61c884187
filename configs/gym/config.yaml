# With task=gym. `imported`, `wandb` and `code` are as in ../config.yaml.
defaults:
  - _self_
  - agent: auto

seed: 0
steps: 100000  # The total at which training stops.

task:
  name: gym
  id: null           # As for gymnasium.make: Hopper-v5, or my_module:MyEnv-v0.
  kwargs: {}         # Its other arguments.
  max_steps: null    # Per episode. null is the environment's own limit, or else 1,000.
  image_size_px: 96  # Images are resized to this square.

vision:
  weights: null
  channels: 16  # Kept by the whitening PCA. Each gives the policy five numbers an image.
  trunk: null

min_free_mb: 200
