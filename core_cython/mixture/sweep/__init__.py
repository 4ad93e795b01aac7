"""The blocks of the Gibbs sweep, at a fixed m."""
