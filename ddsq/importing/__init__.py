"""`ddsq import`: finds the results in a folder, an archive or a table, and keeps what it read."""
