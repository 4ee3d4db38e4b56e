"""Agents whose rule was found by training against adversaries."""
