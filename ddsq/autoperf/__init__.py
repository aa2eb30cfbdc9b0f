"""`ddsq convert`: AutoPerf's configs, of all three generations, as campaign and testbed files."""
