"""Nothing about a question leaves until the user has seen the exact text and agreed to it."""

from collections.abc import Collection, Iterable

from pydantic import computed_field

from signsmith.errors import InputError
from signsmith.storage import Record, canonical_json, sha256

Consent = str | Iterable[str] | None  # the digests of what the user agreed to


class Outgoing(Record):
    destination: str  # a server's address, or `exchange`
    recipient: str  # the model or service
    purpose: str  # for the user; it is not sent
    text: str

    @computed_field  # type: ignore[prop-decorator]
    @property
    def digest(self) -> str:
        return sha256(canonical_json([self.destination, self.recipient, self.text]))


class ConsentRequired(InputError):
    """Show `outgoing` to the user; if they agree, call again with its digests added to `consent`."""

    def __init__(self, outgoing: list[Outgoing]) -> None:
        destinations = ", ".join(dict.fromkeys(message.destination for message in outgoing))
        super().__init__(f"This would send text to {destinations}. Read the preview and agree to it first.")
        self.outgoing = outgoing


class Permission:
    """What one call may send."""

    def __init__(self, consent: Consent, trusted: Collection[str]) -> None:
        if isinstance(consent, bool):
            raise InputError("Consent is the digest of each previewed message, not a yes or no.")
        self._agreed, self._trusted = {consent} if isinstance(consent, str) else set(consent or ()), trusted

    def require(self, messages: Iterable[Outgoing]) -> None:
        untrusted = (message for message in messages if message.destination not in self._trusted)
        if refused := [message for message in untrusted if message.digest not in self._agreed]:
            raise ConsentRequired(refused)
