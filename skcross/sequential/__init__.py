"""Models that know the order and the time of the rows."""
