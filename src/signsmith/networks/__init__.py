"""The networks behind genomes, stacks and the benchmark's baselines: their weights, inputs and forward passes.

`checkpoints`, `preprocessing`, `trunks`, `resnet_weights`, `weights` and `token_cache` need no torch to be imported.
The others do. Genomes and stacks run those in a training sandbox (see `signsmith.sandbox.training`), or on the host for
a prediction; the baselines run them on the host.

    genome = Genome.from_trunk("dinov2-small", frozen=10, grid=4)
    trunk = load_trunk("dinov2-small")                                      # a dict of NumPy arrays
    with Trainers() as trainers:
        tokens = cache_tokens(trainers, [genome], trunk, cohort.pixels)[tokens_name(genome)]
    model = ViT(genome, inherit(genome, trunk, outputs=2, top_only=True))   # inside a task
    logits = model(as_tensor(tokens[:16]))
"""
