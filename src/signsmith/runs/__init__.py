"""A run's folder, the seal on its test data, and the counts that outlive it."""
