"""The one training loop of every network, with its batches, optimisers and shared layers."""
