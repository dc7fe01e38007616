"""Reading data files and binding them to a model's declarations."""
