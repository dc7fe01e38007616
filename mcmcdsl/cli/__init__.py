"""The `mcmcdsl` command: a thin layer over the Python API."""
