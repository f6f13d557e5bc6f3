"""Other tools' logs, and our own exports, as runs. docs/import.md says what is read, and how.

`folders` finds the logs, `reader` reads each with the module for its kind, `identity` and
`assemble` make runs of their trials, `updating` saves those, and `watch` does it all repeatedly.
"""
