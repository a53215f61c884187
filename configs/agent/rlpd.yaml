name: rlpd
method: rlpd
pretrain_updates: 0  # On the demonstrations, before the arm moves.
hidden_sizes: [128, 128]
critics: 2
target_critics: 2    # The target is the least of this many critics, drawn anew each update.
updates_per_step: 2  # Critic updates for each online step; the policy gets one.
batch_size: 256      # Half online steps, half demonstrations and takeovers.
replay_steps: 200000
discount: 0.97
n_step: 3
learning_rate: 5.0e-4
target_rate: 0.01
initial_temperature: 0.01
target_entropy: -1   # For each arm. The jitter finds a hole that the cameras just miss.
# Two pulls on the policy. With both at 0 its loss is plain RLPD's.
imitation_weight: 0.02  # Towards the operator's actions in successful episodes.
guidance_weight: 0.05   # Towards the goal, as the keypoint head places it.
use_cameras: true       # false trains a blind policy, to see whether a task needs sight.
use_demos: true         # false leaves them to the classifier, to see what they add.
vision: keypoints       # Or pooling: see hil_serl.
warm_up_steps: 200      # With init=, the earlier weights practise this long before any update.

keypoints:
  per_camera: 24
  focus: 3             # Of each keypoint's window, at first. 0 is no window.
  readings: 2          # Of the features under each keypoint.
  first_updates: 2000  # On the demonstrations, before the arm moves.
  refit_updates: 400   # On those and recent successes, during training.
  refit_every_steps: 450
  max_disagreement_m: 0.006  # A success that the head places further off is not learned from.

# For tasks that have one. A key that is also above takes that one's place, and follows it if you
# give only that one.
gripper:
  toggle_penalty: 0.02          # For each command to open or close.
  toggle_imitation_weight: 0.3  # Ranks the operator's command first.
  # Such a task has detours, so guidance fades away from a key pose, and imitation does more.
  guidance_reach_m: 0.03
  imitation_weight: 0.5
  target_entropy: -6
  guidance_gain: 2.5      # In place of 8, whose dither would knock a loose part away.
  pretrain_updates: 3000  # At least.
  focus: 0                # A loose part may lie anywhere,
  readings: 0             # and any way up.
