"""Raw output, its statistics, and the store that keeps both."""
