"""From a run's folder to tables, figures and a report."""
