"""Models that cross domains through the meaning of tags."""
