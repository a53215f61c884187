"""Every config key, typed and bounded. The defaults are in configs/."""
