"""The genomes that a search may try."""

from itertools import product
from typing import Annotated, Any, Self

from pydantic import Field, ValidationError, model_validator

from signsmith.programs.genome import TRUNKS, Genome, Layer, Pooling, TrunkName
from signsmith.storage import Record
from signsmith.validation import problems

# The genes that belong to the whole network, in the order in which crossover sees them, before the layers.
NETWORK_GENES = ("frozen", "grid", "pooling", "penalty", "learning_rate")
Choices = Field(min_length=1, max_length=32)


class Space(Record):
    """By default the paper's Table 1. Each tuple lists a gene's choices, unless it is called a range."""

    trunk: TrunkName | None = None
    width: int = 512
    patch: int = 16
    image_size: int = 224
    frozen: Annotated[tuple[int, ...], Choices] = (0,)
    grid: Annotated[tuple[int, ...], Choices] = (0,)
    pooling: Annotated[tuple[Pooling, ...], Choices] = ("cls",)
    penalty: Annotated[tuple[float, ...], Choices] = (1.0,)
    learning_rate: Annotated[tuple[float, ...], Choices] = (1e-4,)
    layers: tuple[int, int] = (6, 12)  # a range
    heads: Annotated[tuple[int, ...], Choices] = (8, 16)
    mlp: Annotated[tuple[int, ...], Choices] = (2048, 3072, 4096)
    dropout: tuple[float, float] = (0.1, 0.3)  # a range

    @classmethod
    def over(cls, name: TrunkName, **changes: Any) -> Self:
        """Variations of a trunk's top that a CPU can train in seconds."""
        trunk = TRUNKS[name]
        usual = {
            "frozen": tuple(range(trunk.depth - 3, trunk.depth + 1)),
            "image_size": 336,  # fine structures, such as milia and streaks, are lost at 224
            "grid": (2, 4),
            "pooling": ("cls", "mean", "cls+mean", "cls+mean+max"),
            "penalty": (0.3, 1.0, 3.0),
            "learning_rate": (1e-5, 3e-5, 1e-4),
            "layers": (0, 3),
            "heads": (trunk.heads // 2, trunk.heads),
            "mlp": (trunk.mlp // 2, trunk.mlp, trunk.mlp * 4 // 3),
            "dropout": (0.0, 0.3),
        }
        return cls.model_validate({"trunk": name, "width": trunk.width, "patch": trunk.patch, **usual, **changes})

    @model_validator(mode="after")
    def _holds_only_networks(self) -> Self:
        if not (0 <= self.layers[0] <= self.layers[1] and self.dropout[0] <= self.dropout[1]):
            raise ValueError("layers and dropout are ranges, from the least to the most")
        if 0 in self.frozen and len(set(self.frozen)) > 1:
            raise ValueError("frozen is either [0], which trains everything, or a list without 0")
        first = {gene: getattr(self, gene)[0] for gene in NETWORK_GENES}
        sizes = product(self.heads, self.mlp, self.dropout)
        layers = [{"heads": heads, "mlp": mlp, "dropout": rate} for heads, mlp, rate in sizes]
        for gene in NETWORK_GENES:
            for choice in getattr(self, gene):
                self.genome(first | {gene: choice, "layers": layers[:1] * self.layers[0]})
        for layer in layers:
            self.genome(first | {"layers": [layer] * self.layers[1]})
        return self

    def genome(self, genes: dict[str, Any]) -> Genome:
        """From the genes that vary. Raises ValueError, with a reason that can be shown to their author."""
        try:
            return Genome.model_validate(genes | self.model_dump(include={"trunk", "width", "patch", "image_size"}))
        except ValidationError as error:
            name, message, _ = problems(error)[0]
            raise ValueError(f"{name[:60] or 'genome'}: {message}") from None

    def objection(self, genome: Genome) -> str | None:
        """Why a genome lies outside this space, or None."""
        parts: list[tuple[Genome | Layer, str]] = [(genome, gene) for gene in NETWORK_GENES]
        for part, gene in parts + [(layer, gene) for layer in genome.layers for gene in ("heads", "mlp")]:
            if getattr(part, gene) not in getattr(self, gene):
                return f"{gene} must be one of {list(getattr(self, gene))}"
        if not self.layers[0] <= len(genome.layers) <= self.layers[1]:
            return f"there must be {self.layers[0]} to {self.layers[1]} layers"
        if not all(self.dropout[0] <= layer.dropout <= self.dropout[1] for layer in genome.layers):
            return f"dropout must be from {self.dropout[0]} to {self.dropout[1]}"
        return None
