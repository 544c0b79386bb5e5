"""Knowledge tracing: the chance that a learner answers a question correctly."""
