"""Judges what the catalog records, and acts on it."""
