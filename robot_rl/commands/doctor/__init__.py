"""`doctor`: looks at the machine and the cell. It sets nothing, and publishes no target."""
