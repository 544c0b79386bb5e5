"""The learner's page over HTTP: sessions, links and routes."""
