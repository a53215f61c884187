"""The operator's web page, and the small server behind it."""
