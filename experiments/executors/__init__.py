"""Where fits are computed: in local processes, or on a Dask cluster."""
