"""Monte Carlo experiments: config, plan, run, store, summary, report."""
