"""Gymnasium's envs in, and ours out. Only these modules import it."""
