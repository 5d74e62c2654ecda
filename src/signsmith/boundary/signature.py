"""Signs the ledger's head. A copy of the signature, the anchor, is kept outside the run to check the run against."""

from collections.abc import Sequence
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from filelock import FileLock

from signsmith.boundary.ledger import Entry, Ledger
from signsmith.errors import InputError
from signsmith.failed_writes import ANOTHER_HOME, require_writable, writing
from signsmith.storage import Record, canonical_json, home_folder, home_path, read_record, sha256, write_atomically

FORMAT_VERSION = 1
FILE_NAME = "signature.json"


class SignedHead(Record):
    version: int = FORMAT_VERSION
    run: str
    entries: int
    head: str
    public_key: str  # Ed25519, in hexadecimal
    signature: str = ""

    @property
    def message(self) -> bytes:
        return canonical_json(self.model_dump(exclude={"signature"})).encode()

    def is_head_of(self, entries: Sequence[Entry]) -> bool:
        """Whether these entries begin with those that were signed."""
        return len(entries) >= self.entries and entries[self.entries - 1].hash == self.head

    def is_authentic(self) -> bool:
        try:
            key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(self.public_key))
            key.verify(bytes.fromhex(self.signature), self.message)
        except (InvalidSignature, ValueError):
            return False
        return True


def anchor_path(run_id: str) -> Path:
    return home_path() / "anchors" / f"{sha256(run_id)[:32]}.json"  # hashed, since an audited ledger supplies the id


def read_signed_head(path: Path) -> SignedHead:
    return read_record(path, SignedHead, FORMAT_VERSION)


def sign_head(ledger: Ledger, run_id: str) -> Path:
    """Sign the ledger as it stands with this machine's key. Returns the anchor."""
    key = _signing_key()
    head = SignedHead(
        run=run_id, entries=len(ledger.entries), head=ledger.entries[-1].hash, public_key=own_public_key()
    )
    text = head.model_copy(update={"signature": key.sign(head.message).hex()}).model_dump_json(indent=1)
    with writing(home_folder(), ANOTHER_HOME):
        write_atomically(anchor_path(run_id), text)
    write_atomically(ledger.folder / FILE_NAME, text)
    return anchor_path(run_id)


def require_signing() -> None:
    """That a ledger can be signed, which is otherwise found out only once all the work is done."""
    _signing_key()
    require_writable(anchor_path("").parent, ANOTHER_HOME)


def own_public_key() -> str:
    return _signing_key().public_key().public_bytes_raw().hex()


def _signing_key() -> Ed25519PrivateKey:
    path = home_folder() / "signing-key.pem"
    with writing(path, ANOTHER_HOME), FileLock(path.with_suffix(".lock")):
        if not path.exists():
            form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
            write_atomically(path, Ed25519PrivateKey.generate().private_bytes(*form), mode=0o600)
    key = serialization.load_pem_private_key(path.read_bytes(), None)
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(f"{path} is not an Ed25519 key. Move it away, and signsmith makes a new one.")
    return key
