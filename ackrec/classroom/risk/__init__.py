"""Who needs help: each learner's risk of failing or stopping, with a reason."""

from ackrec.classroom.risk.assessment import RiskAssessment, assess_risk

__all__ = ["RiskAssessment", "assess_risk"]
