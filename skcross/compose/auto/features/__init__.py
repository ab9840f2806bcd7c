"""What else the ranker is told about users and candidates."""
