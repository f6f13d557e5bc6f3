"""The dashboard of a run, and the screen that it fills."""
