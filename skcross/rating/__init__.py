"""Models that predict ratings, and the language models that write reviews."""
