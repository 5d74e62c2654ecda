"""Model files, and predicting with them."""
