"""Runs on disk: their files, and the folder that holds them."""
