"""Methods that estimate the values of states."""
