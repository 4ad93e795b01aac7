"""From a config to finished fits."""
