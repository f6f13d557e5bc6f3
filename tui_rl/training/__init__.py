"""Training one job: the loop, its timeline, its results and its checkpoints."""
