"""The HTTP service under load, on loopback."""
