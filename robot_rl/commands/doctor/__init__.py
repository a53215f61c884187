"""`doctor`: checks the machine and the robot. It changes nothing, and publishes no target."""
