"""Machine code: loading, caching, and the routines that generated code calls."""
