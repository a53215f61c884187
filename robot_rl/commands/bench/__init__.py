"""`bench`: many runs in the twin, and one report of them."""
