"""The statistics of an evaluation."""
