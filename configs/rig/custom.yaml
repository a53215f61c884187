# An arm behind a class of your own, in the actor's process. See docs/new-task.md.
defaults:
  - twin  # For its gains. Give your controller's: the checks of force and speed rest on them.
  - _self_

name: custom
real: true
home_every_episodes: null
wrench_limits: null

arm: null  # {_target_: my_module.MyArm}
stale_s: 0.3  # A state that should have changed, and repeats for this long, is a fault.

cameras: {}  # By the names in task.cameras. See docs/hardware.md.

limits:  # The workcell's. A task's own limits must lie within them.
  low_m: [0.25, -0.3, 0.03]
  high_m: [0.7, 0.3, 0.6]
  leash_m: 0.035
  leash_rad: 0.2
  force_n: 75
  resting_force_n: 8  # A larger force on a free tool means that the payload is wrong.
  speed_m_s: 0.25     # The leash is shortened to keep to these; twice as fast is a fault.
  speed_rad_s: 1.2
