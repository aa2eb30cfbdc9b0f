"""Endpoints, their power and network, and one run from reboot to collected files."""
