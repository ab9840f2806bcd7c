"""Time everything that users call. See ``python -m benchmarks.interfaces --help``."""
