"""The Campaigns page of Flower: how each campaign stands, and its results as they arrive."""
