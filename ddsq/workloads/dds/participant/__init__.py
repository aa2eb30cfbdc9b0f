"""The program that publishes and subscribes on the endpoints.

ddsq copies this package there, so it imports only itself and the standard library, and runs on Python 3.9.
"""
