"""Models that learn from who chose what, joining the domains through their shared users."""
