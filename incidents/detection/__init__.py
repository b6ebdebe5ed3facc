"""The rules of judging, as pure functions. Knows no Django."""
