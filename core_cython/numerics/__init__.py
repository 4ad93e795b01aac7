"""Special functions, random draws and small matrices, for every sampler."""
