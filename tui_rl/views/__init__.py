"""A run as charts, tables and pictures, for the app, the command line and exported figures."""
