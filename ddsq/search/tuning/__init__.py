"""Tuning: from requirements to settings that were confirmed to meet them."""
