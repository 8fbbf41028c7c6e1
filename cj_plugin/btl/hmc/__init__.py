"""Incremental Hamiltonian Monte Carlo for the model, on BlackJAX."""
