"""The sizes of the layers of the paper's meta-classifier, apart from `cnn` so that a model loads without torch."""

CHANNELS = (4, 4)
KERNEL = 3
STRIDE = 2
UNITS = (1024, 512, 256)


def cnn_shapes(features: int, classes: int) -> dict[str, tuple[int, ...]]:
    """The paper gives the dense layers alone. Ours lie on two strided convolutions, which lose no position."""
    sizes = (CHANNELS[-1] * -(-features // STRIDE ** len(CHANNELS)), *UNITS, classes)
    layers: dict[str, tuple[int, ...]] = {
        f"convolutions.{index}": (leaving, entering, KERNEL)
        for index, (entering, leaving) in enumerate(zip((1, *CHANNELS), CHANNELS, strict=False))
    }
    layers |= {f"dense.{index}": (sizes[index + 1], sizes[index]) for index in range(len(sizes) - 1)}
    shapes: dict[str, tuple[int, ...]] = {"centre": (features,), "spread": (features,)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return shapes
