"""The policies under evaluation. They run in a worker process, because their pins clash with ours."""
