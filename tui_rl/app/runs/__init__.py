"""The Runs screen: the saved runs."""
