"""Pure array functions: returns, traces, policies and random numbers."""
