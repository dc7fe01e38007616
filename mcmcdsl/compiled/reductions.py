"""Work on whole data arrays that setup leaves to NumPy."""
