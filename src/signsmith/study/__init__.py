"""A study: all the settings of a job, and the TOML file that holds them."""
