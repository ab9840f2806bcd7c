"""The first stage: what proposes and scores candidates."""
