# The first `train` chooses: residual if there are images and imported successes, and otherwise sac.
# With any key under `agent`, it is sac.
defaults:
  - sac
  - _self_

name: auto
