"""The six tools, and the one way from a policy to them."""
