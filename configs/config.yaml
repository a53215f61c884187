defaults:
  - _self_
  - task: peg_insert
  - rig: twin
  - agent: residual
  - operator: scripted

seed: 0
pace: fast          # fast: as fast as the learner allows. realtime: the wall clock.
robot_minutes: 10   # The total of online training at which training stops,
steps: null         # or the same in control steps.
init: null          # An earlier run, whose weights training starts from.
reuse: null         # [RUN, ...]: earlier runs, whose episodes join the demonstrations.
code: null          # [FOLDER, ...] with your own modules. A file that has a _target_ adds its own.
given_corners: null # Set automatically: the workspace corners that you gave. A real arm needs them.

record:
  hold_frames: 5                # Frames held at success: the classifier's positives.
  near_misses_per_success: 0.5  # Episodes that stop short on purpose: its hard negatives.
  settled_m: 0.002              # A success that a person labels starts where the tool came this near.
  check: true                   # Afterwards, say how well cloning predicts held-out demonstrations.

vision:
  weights: null        # A local model.safetensors of timm/resnet18.a1_in1k; null downloads it.
  channels: 48         # How many of the backbone's 128 channels a whitening PCA keeps.
  augmented_copies: 2  # Per recorded episode, for the classifier and the policy.
  trunk: null          # Your own backbone, as {_target_: my_module.MyBackbone}.

classifier:
  updates: 400       # For each of the ensemble's four members.
  confirm_frames: 2  # Frames in a row above the threshold, before a success counts.
  condition: null    # Such as {field: tool_position_m, axis: z, high: 0.06}.

verdicts:  # In training, the operator is asked whether the classifier was right.
  first: 10              # On this many successes at the start,
  random_fraction: 0.05  # then on this fraction of the episodes, and on doubtful ones,
  max_count: 30          # up to this many in a run.
  retrain: true          # Whether the learner retrains the classifier on them.

base:  # A frozen policy of yours, which training improves by a bounded correction.
  path: null           # A folder: an export, or a LeRobot checkpoint.
  custom: null         # Or a class, as {_target_: my_module.MyPolicy}.
  max_correction: 0.5  # On each axis, as a fraction of a full action. It includes the noise.
  timeout_s: 10        # With no action from it for this long, the command ends.
  # Only for a LeRobot checkpoint.
  control_hz: null   # Its data set's fps, which a checkpoint does not record.
  actions: steps     # steps, as in our export of episodes; or joints, as in LeRobot's recordings.
  cameras: {}        # From its names to those here, where they differ: {front: wrist}.
  instruction: null  # The task in words, for a policy that reads them.

guide:  # A policy of yours that helps in training, and never in eval.
  policy: null     # {_target_: my_module.MyGuide}
  first_steps: 20  # It drives this many steps at the start of each episode,
  share: 0         # and then each step with this probability.
  fade_minutes: 3  # Both fall to zero over these robot minutes.

imported:  # Maps imported episodes onto the task. Names that already match need no entry.
  cameras: {}           # From the task's name to the source's: {wrist_front: wrist_1}.
  fields: {}            # {position_m: "state[0:3] * 0.001", torque_nm: zeros}
  action_columns: null  # For each number of the task's action, the source's column, or null for 0.
  action_scale: null    # Then times these: one for each number of the task's, or one for all.
  action_offset: null   # Then plus these, and clipped to the task's bounds.
  check_actions: true   # Refuses actions that disagree with the recorded motion, or are mostly clipped.

wandb:
  project: null  # Naming one also logs to Weights & Biases.
  entity: null
  mode: null     # online or offline. null leaves that to wandb's own settings.

link:
  address: null     # tcp://HOST:PORT; null takes a port on loopback, derived from the run's path.
  keys: null        # A folder from `robot-rl keys`. Any address beyond loopback needs it.
  timeout_s: 300    # How long an actor waits for a silent learner before it stops.
  actor_name: null  # Names this robot in the metrics. null takes the host name.
  restarts: 3       # How often `train` restarts a crashed actor or learner.

min_free_mb: 200  # With less left on the run's disk, the work pauses.

console:  # A run does not remember these.
  serve: false     # console=true for short. With a person as operator it is always served.
  host: 127.0.0.1
  port: 0          # 0 takes a free one.
