"""Methods that train neural networks."""
