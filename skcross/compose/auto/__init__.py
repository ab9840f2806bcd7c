"""The parts of AutoCross: experts, their shortlist, a ranker, and the rehearsal that trains it."""
