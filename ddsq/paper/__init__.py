"""The reproduction of the paper that ddsq implements."""
