"""The parts of fit_verifier.py."""
