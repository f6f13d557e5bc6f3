"""Methods that choose among arms, with no state to go by."""
