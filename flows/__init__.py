"""Prefect flows. They order tasks and hold no logic."""
