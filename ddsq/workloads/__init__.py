"""The benchmark programs: which commands to start, and whether their output is whole."""
