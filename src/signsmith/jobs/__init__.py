"""What each command does. Those that make a model share the life cycle in `lifecycle`."""
