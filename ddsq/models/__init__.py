"""Estimators, their evaluation, and the choice of what to measure or use."""
