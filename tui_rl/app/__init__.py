"""The Textual app. It reads runs; the training is done by threads that never call it."""
