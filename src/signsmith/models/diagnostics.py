"""What development data showed about a sign, in aggregates."""

from signsmith.boundary.feedback import Change, SiteFlag
from signsmith.programs.sign import Rehearsed
from signsmith.storage import Record

UNSTABLE_DRIFT = 0.4


class SignDiagnostics(Record):
    rehearsed: Rehearsed
    class_auroc: tuple[float | None, ...]  # each class against the rest; None where either side is too small to tell
    site_auroc: float | None
    site_flags: tuple[SiteFlag, ...]
    drift: dict[Change, float]  # the median change, in standard deviations of the sign
    unmeasured: int  # images on which it gave no value

    @property
    def unstable_under(self) -> list[Change]:
        return [change for change, size in self.drift.items() if size >= UNSTABLE_DRIFT]

    @property
    def flags(self) -> list[str]:
        """Reasons to suspect that it reads the clinic and not the patient."""
        return [*self.site_flags, *["reads_marks"] * self.rehearsed.reads_marks]
