"""Saved runs: where they go, and their two formats."""
