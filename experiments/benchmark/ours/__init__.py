"""Our side of each race."""
