"""From moments to an answer: an exhibit is read into a draft, the verifier weighs it, and the latest word wins."""

from egoscout.agent.types import Answer, Step

__all__ = ["Answer", "Step"]
