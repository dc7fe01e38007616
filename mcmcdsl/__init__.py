"""A small language for probability models, compiled to native MCMC samplers."""
