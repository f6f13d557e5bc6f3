"""Methods that learn action values in a table, or with tile coding."""
