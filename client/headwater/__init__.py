"""Headwater's client: the command line and what it shares with the server."""
