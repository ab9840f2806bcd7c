"""Estimators that are made of other estimators."""
