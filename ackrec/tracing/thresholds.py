"""The mastery below which a learner is weak on a concept, and from which they have mastered it."""

WEAK, MASTERED = 0.6, 0.8
