"""From a posterior to what users read: PIPs, effects, top models and the convergence report."""
