"""Other tools' logs in; tables, figures and policies out."""
