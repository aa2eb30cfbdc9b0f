"""An emulated testbed on which the manual is followed: `make lab`. See docs/lab.md."""
