"""The run record, its file, the store and statistics."""
