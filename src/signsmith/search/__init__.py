"""Searches for signs, genomes and stacks: where the agents are given their tools on the images' side."""
