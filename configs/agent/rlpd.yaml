name: rlpd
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
target_entropy: -3
# Two pulls on the policy. With both at 0 this is plain RLPD.
imitation_weight: 0.02  # Towards the operator's actions in successful episodes.
guidance_weight: 0.05   # Towards the goal, as the keypoint head places it.
use_cameras: true       # false trains a blind policy, to see whether a task needs sight.

keypoints:
  per_camera: 8
  first_updates: 2000  # On the demonstrations, before the arm moves.
  refit_updates: 300   # On those and recent successes, during training.
  refit_every_steps: 300
  max_disagreement_m: 0.006  # A success that the head places further off is not learned from.
