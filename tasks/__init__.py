"""Prefect tasks, a file a stage."""
