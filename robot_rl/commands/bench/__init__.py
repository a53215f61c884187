"""`bench`: many runs in the simulator, and one report of them."""
