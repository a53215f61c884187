"""Types that every part shares. Depends on numpy and scipy alone."""
