# SAC's usual settings (Haarnoja et al., 2018). Our networks also have LayerNorm.
name: sac
hidden_sizes: [256, 256]
critics: 2
target_critics: 2
updates_per_step: 1
batch_size: 256  # With imported demonstrations, half come from those.
replay_steps: 1000000
discount: 0.99
learning_rate: 3.0e-4
target_rate: 0.005
initial_temperature: 1.0
entropy_backup: true    # Entropy counts in the critics' target.
actor_follows: least    # Or the mean of the critics.
imitation_weight: 0     # Towards the operator's actions in successful demonstrations.
entropy_per_action: -1  # The target, for each number of an action.
random_steps: 1000      # Uniform actions, and no updates, at first.
