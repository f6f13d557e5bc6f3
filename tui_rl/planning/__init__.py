"""From an experiment to a checked run that is ready to train."""
