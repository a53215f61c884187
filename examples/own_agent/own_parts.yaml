# robot-rl train run=RUN --config examples/own_agent/own_parts.yaml. Each part also works alone.
agent:
  name: residual
  encoder: {_target_: own_parts.PooledGrid, channels: 4}
  extra_loss: {_target_: own_parts.PredictState, weight: 0.1}
  custom: {_target_: own_parts.RewardWeightedOffset, learning_rate: 1.0e-4}
