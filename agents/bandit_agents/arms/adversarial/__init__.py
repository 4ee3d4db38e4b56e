"""Agents with a guarantee on any sequence of losses."""
