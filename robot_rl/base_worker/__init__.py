"""The process that runs a user's frozen base policy, for `agents.base_policy.frozen`."""
