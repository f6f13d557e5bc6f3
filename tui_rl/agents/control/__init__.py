"""Methods that learn to act, with action values or preferences that are linear in features."""
