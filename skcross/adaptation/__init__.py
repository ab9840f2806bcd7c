"""Transfer between domains that share nothing but the words of their reviews."""
