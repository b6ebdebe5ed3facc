"""Delivers messages, with retries. Knows no dataset."""
