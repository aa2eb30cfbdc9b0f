"""What to measure next: for a map of the space, or towards a goal."""
