"""The parts of :class:`~skcross.Rerank`."""
