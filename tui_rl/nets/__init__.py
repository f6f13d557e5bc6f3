"""Neural networks, compiled or on torch, behind one interface."""
