"""The explorer: a page on which staff see what any learner is told, and why."""
