"""Drawing charts in character cells."""
