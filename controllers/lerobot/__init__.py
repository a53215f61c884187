"""`rig=lerobot`: position servos behind a LeRobot robot, its cameras, and its leader arm."""
