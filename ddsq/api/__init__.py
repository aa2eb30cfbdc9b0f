"""What each command does, as functions with pandas frames in and out. `import ddsq` exposes them."""
