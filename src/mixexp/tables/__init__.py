"""From a user's file to `Data`, and from codes back to the user's values."""
