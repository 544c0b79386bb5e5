"""LTI 1.3: the registered platforms, their keys, and the login and launch."""
