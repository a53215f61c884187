name: rlpd
method: rlpd
pretrain_updates: 0  # On the demonstrations, before the arm moves.
hidden_sizes: [128, 128]
critics: 2           # The ensemble size.
target_critics: 2    # The target is the minimum of this many critics, drawn anew each update.
updates_per_step: 2  # The UTD ratio: critic updates per online step. The policy gets one.
batch_size: 256      # Half online steps, half demonstrations and interventions.
replay_steps: 200000
discount: 0.97
n_step: 3
learning_rate: 5.0e-4
target_rate: 0.01    # Tau, the rate at which the target critics follow.
initial_temperature: 0.01
target_entropy: -1   # For six axes. The action noise finds a hole that the cameras just miss.
entropy_backup: false  # true adds the entropy term to the critics' target.
actor_follows: mean    # The policy maximises the mean of the critics, or the least of them.
# Two auxiliary actor losses. With both at 0 the actor's loss is plain RLPD's.
imitation_weight: 0.02  # BC towards the operator's actions in successful episodes.
guidance_weight: 0.05   # BC towards a P-controller that moves to the predicted goal pose.
use_cameras: true       # false trains on proprioception only, to see whether a task needs vision.
use_demos: true         # false uses demonstrations only for the classifier, as an ablation.
vision: keypoints       # Or cloned, as in residual; or pooling, as in hil_serl.
warm_up_steps: 200      # With init=, the earlier weights run this many steps before any update.

keypoints:  # The goal-pose regressor.
  per_camera: 24
  focus: 3             # The initial sharpness of each keypoint's window. 0 is no window.
  readings: 2          # How many features are read out under each keypoint.
  first_updates: 2000  # On the demonstrations, before the arm moves.
  refit_updates: 400   # On the demonstrations and recent successes, during training.
  refit_every_steps: 450
  max_disagreement_m: 0.006  # A success further than this from the prediction is left out.

# For tasks with a gripper. A key here replaces the key of the same name above. If you give only
# the one above, it applies here too.
gripper:
  toggle_penalty: 0.02          # For each command to open or close.
  toggle_imitation_weight: 0.3  # Ranks the operator's command first.
  # Such a task has detours, so guidance fades away from a subgoal, and imitation weighs more.
  guidance_reach_m: 0.03
  imitation_weight: 0.5
  target_entropy: -6
  guidance_gain: 2.5      # The usual gain of 8 oscillates enough to knock a loose part away.
  pretrain_updates: 3000  # At least.
  focus: 0                # A loose part may lie anywhere,
  readings: 0             # and any way up.
