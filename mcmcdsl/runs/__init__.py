"""Driving chains, judging their draws, and storing them."""
