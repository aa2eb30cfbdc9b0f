"""The `ddsq` command: parses, calls `ddsq.api`, prints. Heavy imports stay inside the commands."""
