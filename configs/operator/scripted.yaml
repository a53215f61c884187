# A stand-in for a person, in the twin. It reads the simulator's state.
name: scripted
scripted:
  noise: 0.12          # Of its hand at full effort, as a share of a full action.
  reaction_s: 0.2      # It acts on what it saw this long ago.
  patience_s: 2.0      # Without progress for this long, it takes over,
  max_takeover_s: 4.0  # and hands back after this long at most.
