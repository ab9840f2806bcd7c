"""The mathematics that several models share, on plain arrays.

Import from the modules: those with compiled loops load numba, which most fits do not need.
"""
