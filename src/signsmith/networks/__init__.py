"""Vision transformers built from genomes, in plain torch.

`trunks`, `pictures`, `weights` and `caching` need no torch, and run on the host. `vit`, `compute` and `tokens` import
it, and run in a training sandbox (see `signsmith.sandbox.training`), or on the host for a prediction.

    genome = Genome.from_trunk("dinov2-small", frozen=10, grid=4)
    trunk = load_trunk("dinov2-small")                                      # a dict of NumPy arrays
    with Trainers() as trainers:
        tokens = cache_tokens(trainers, [genome], trunk, cohort.pixels)[tokens_name(genome)]
    model = ViT(genome, inherit(genome, trunk, outputs=2, top_only=True))   # inside a task
    logits = model(as_tensor(tokens[:16]))
"""
