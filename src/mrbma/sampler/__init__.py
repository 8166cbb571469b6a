"""Markov chain Monte Carlo: finding modes, tuning, running and stopping."""
