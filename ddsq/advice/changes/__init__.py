"""What changed between two datasets, beyond the noise."""
