"""From camera frames to cached features, through a frozen backbone."""
