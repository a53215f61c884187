# SAC (Haarnoja et al., 2018) with LayerNorm. For short budgets, the learning rate and tau are
# higher than the usual 3.0e-4 and 0.005.
name: sac
method: sac
hidden_sizes: [256, 256]
critics: 2           # The ensemble size.
target_critics: 2
updates_per_step: 1  # The UTD ratio.
batch_size: 256  # With imported demonstrations, half come from those.
replay_steps: 1000000
discount: 0.99
learning_rate: 1.0e-3
target_rate: 0.01   # Tau.
initial_temperature: 1.0
entropy_backup: true    # Entropy counts in the critics' target.
actor_follows: least    # The policy maximises the least of the critics, or their mean.
imitation_weight: 0     # BC towards the operator's actions in successful demonstrations.
entropy_per_action: -1  # The target entropy per action dimension.
random_steps: 1000      # Uniform actions, and no updates, at first.
# Only agent=residual reads these two.
n_step: 1
pretrain_updates: 0
