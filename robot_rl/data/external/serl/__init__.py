"""Reads the pickles of SERL and HIL-SERL, without running code from them."""
