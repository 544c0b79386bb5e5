"""Lists, mastery and plans over HTTP, and the explorer page."""
