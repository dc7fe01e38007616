"""Markov kernels on finite sets of states, as sparse matrices."""
