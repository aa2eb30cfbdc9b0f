"""Workloads that a testbed file defines by their commands."""
