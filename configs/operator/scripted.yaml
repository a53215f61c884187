# A scripted teleoperator for the simulator. It reads the simulator's state.
name: scripted
scripted:
  noise: 0.12          # Action noise at full effort, as a fraction of a full action.
  reaction_s: 0.2      # It acts on what it saw this long ago.
  patience_s: 2.0      # Without progress for this long, it intervenes,
  max_takeover_s: 4.0  # and returns control after this long at most.
  wrong_verdicts: 0.05 # The fraction of its verdicts that are wrong.
  # true is more like a person: it pauses, pushes with a bias, demonstrates two different routes,
  # intervenes twice as late, and pushes the wrong way in one intervention of five.
  sloppy: false
