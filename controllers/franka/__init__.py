"""`rig=franka`: an FR3 or Panda through libfranka, by franky."""
