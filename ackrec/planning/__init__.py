"""Study plans, from interest, mastery and prerequisites."""
