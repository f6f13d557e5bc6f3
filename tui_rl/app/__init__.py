"""The Textual app. Widgets post messages, and `main` acts on them. Training never calls the app."""
