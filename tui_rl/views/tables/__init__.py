"""Tables of configurations, runs and evaluations."""
