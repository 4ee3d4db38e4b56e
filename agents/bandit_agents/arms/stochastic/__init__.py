"""Agents for iid losses."""
