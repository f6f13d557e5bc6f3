"""What several algorithms share: settings, actors, critics and memories."""
