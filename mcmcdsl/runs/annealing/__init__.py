"""Many modes and the normalising constant: scouting, tempering, particles and simulated annealing."""
