"""Everything that runs on a GPU. Needs no Prefect, MLflow, DVC or PyAV."""
