"""Models that reach people through their friends."""
