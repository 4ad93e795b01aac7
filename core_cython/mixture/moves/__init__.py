"""The moves that change m."""
