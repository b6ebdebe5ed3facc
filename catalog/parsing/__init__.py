"""One parser an input format, each returning the same facts. Knows no Django."""
