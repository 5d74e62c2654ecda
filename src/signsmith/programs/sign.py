"""What a sign and a program are."""

from signsmith.storage import Record


class Citation(Record):
    """What an author says that a sign rests on. Title, authors and year are checked where they are given."""

    source: str  # an id from a retrieved passage, or a DOI, PMID, PMCID or URL
    quote: str
    title: str = ""
    authors: tuple[str, ...] = ()
    year: int | None = None


class Claim(Record):
    """What a sign says that it measures, and why: the statement that a quote must support."""

    name: str
    definition: str
    rationale: str
    higher_in: str = ""  # the class in which larger values are expected, if the author says
    lower_in: str = ""


class Sign(Claim):
    """One named measurement, as read from a program's text. Nothing here comes from patient images."""

    citation: Citation | None = None
    code: str  # a whole module: the sign's function with just the imports and helpers that it uses
    function: str  # the name in `code`, which stays when the sign is renamed
    output: str | None = None  # for a user's own `extract(image) -> dict`, this sign's key
    region: str = "lesion"  # what to outline when showing it: a mask of the scene, or a function in `code`
    digest: str  # of the code's syntax tree: signs with one digest measure the same thing

    @property
    def claim(self) -> Claim:
        return Claim(**{field: getattr(self, field) for field in Claim.model_fields})


class Rehearsed(Record):
    """How a sign behaved on generated images."""

    error: str = ""
    rises_with: tuple[str, ...] = ()
    falls_with: tuple[str, ...] = ()
    reads_marks: bool = False
