"""From a plan to a saved run: the loop, trials, grids, search and workers."""
