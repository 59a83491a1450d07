"""LiteRT's Python interpreter, on Ulna."""
