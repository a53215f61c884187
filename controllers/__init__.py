"""Safety limits, the impedance law and the simulated arm."""
