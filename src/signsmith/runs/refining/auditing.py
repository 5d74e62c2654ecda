"""The rest of a refinement's audit: each night's ledger, every change of champion, and the models that are kept."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from signsmith.boundary.ledger import FILE_NAME, BrokenLedger, Entry, read_entries
from signsmith.errors import InputError
from signsmith.runs.audit.verification import Audit, Fault, boundary_faults, evidence_faults, file_faults, status_of
from signsmith.runs.folder import model_path
from signsmith.runs.models.loading import load_model
from signsmith.runs.refining.journal import History, night_folder
from signsmith.runs.report.account import feedback_bits
from signsmith.storage import sha256

if TYPE_CHECKING:
    from signsmith.evidence.sources import LiveSources


def audit_nights(run: Path, journal: list[Entry], so_far: Audit, live: "LiveSources | None") -> Audit:
    history = History(run, journal)
    faults, outbound, archives = list(so_far.faults), [], dict[str, Path]()
    entries, files, bits = so_far.entries, 0, 0
    for night in (each["night"] for each in history.all("night_started")):
        folder = night_folder(history.folder, night)
        own, found = _night_entries(history, night)
        found += [*file_faults(folder, own), *boundary_faults(own)]
        faults += [Fault(name=each.name, detail=f"night {night}: {each.detail}") for each in found]
        sent = [each for each in own if each.kind == "outbound"]
        outbound += [{"night": night, "line": each.index + 1, "time": each.time, **each.data} for each in sent]
        archives |= {digest: folder for each in own if each.kind == "source_archived" for digest in each.files.values()}
        entries, files, bits = (
            entries + len(own),
            files + sum(len(each.files) for each in own),
            bits + feedback_bits(sent),
        )
    faults += _succession_faults(history.entries)
    quotes = _check_models(history, archives, live, faults)
    openings = [
        {"line": each.index + 1, "time": each.time, "fold": f"night {each.data['night']}", **each.data}
        for each in history.entries
        if each.kind == "comparison_opened"
    ]
    counts = {"entries": entries, "files": files + len(history.kept), "quotes": quotes, "feedback_bits": bits}
    listed = {"faults": faults, "outbound": outbound, "test_openings": openings}
    authors = "; ".join(dict.fromkeys(each["author"] for each in history.all("night_started")))
    return so_far.model_copy(update={"status": status_of(faults), "author": authors, **counts, **listed})


def _night_entries(history: History, night: int) -> tuple[list[Entry], list[Fault]]:
    try:
        entries = read_entries(night_folder(history.folder, night) / FILE_NAME)
    except BrokenLedger as broken:
        return [], [Fault(name=broken.fault, detail=broken.detail)]
    except OSError:
        return [], [Fault(name="file-missing", detail=FILE_NAME)]
    ended = history.last("night_ended", night)
    signed = ended or history.last("night_broken_off", night) or {"entries": 0}
    if len(entries) < (count := signed["entries"]):
        return entries, [
            Fault(name="ledger-truncated", detail=f"{count} entries were signed, and {len(entries)} are left")
        ]
    if count and entries[count - 1].hash != signed["head"]:
        return entries, [Fault(name="ledger-rewritten", detail="the chain does not lead to the head that was signed")]
    if len(entries) > count:
        name = "ledger-extended" if ended else "night-unfinished"
        return entries, [Fault(name=name, detail=f"the entries after line {count} are not signed")]
    return entries, []


def _succession_faults(entries: list[Entry]) -> Iterator[Fault]:
    """A model reigns only by a recorded right, and held-back data is opened only for models that are frozen."""
    roles: dict[str, str] = {}
    opened: dict[int, dict[str, Any]] = {}
    winners, reigned, champion = set(), set(), ""
    for entry in entries:
        data, line = entry.data, f"line {entry.index + 1}"
        if entry.kind == "model":
            roles[data["path"]] = data["role"]
        elif entry.kind == "comparison_opened":
            opened[data["night"]] = data
            if data["challenger"] not in roles or data["champion"] != champion:
                yield Fault(name="seal-broken", detail=f"{line}: test data was opened before its models were frozen")
        elif entry.kind == "comparison":
            opening = opened.get(data["night"], {})
            if opening.get("challenger") != data["model"]:
                yield Fault(name="seal-broken", detail=f"{line}: test data was scored with no recorded opening")
            elif data["p"] <= opening["level"] and not data["worse_at"]:
                winners.add(data["model"])
        elif entry.kind == "champion":
            model = data["model"]
            rights = {
                "first": not champion,
                "withdrawal": not model or roles.get(model) == "withdrawal",
                "rollback": model in reigned,
            }
            if not rights.get(data["reason"], model in winners):
                yield Fault(name="promotion-unearned", detail=f"{line}: {model} became champion with no right to")
            reigned.add(champion := model)


def _check_models(history: History, archives: dict[str, Path], live: "LiveSources | None", faults: list[Fault]) -> int:
    """Only the deployed model's sources must still stand today. Returns the number of quotes checked."""
    champion, deployed, quotes = history.deployed, model_path(history.folder), 0
    if _digest(deployed) != (champion.sha256 if champion else None):
        faults.append(Fault(name="model-swapped", detail=f"{deployed.name} is not the champion that the ledger names"))
    retracted = {each["source"] for each in history.all("retraction")}
    for contender in (each for each in history.contenders.values() if each.path in history.kept):
        path, reigns = history.folder / contender.path, contender == champion
        if not path.resolve().is_relative_to(history.folder.resolve()) or _digest(path) != contender.sha256:
            faults.append(Fault(name="model-swapped" if path.exists() else "file-missing", detail=contender.path))
            continue
        try:
            signs = load_model(path).sign_model
        except InputError as error:
            faults.append(Fault(name="model-damaged", detail=str(error)))
            continue
        for each in signs.manifest.signs if signs else ():
            source = each.verdict.source if each.verdict else None
            folder = archives.get(source.sha256, history.folder) if source else history.folder
            alone = signs.manifest.model_copy(update={"signs": (each,)})  # type: ignore[union-attr]
            found = list(evidence_faults(folder, alone, history.entries[0].data["identity"], live if reigns else None))
            if reigns and source and source.id in retracted:
                found.append(Fault(name="evidence-failed", detail=f"{each.sign.name}: its source is retracted"))
            faults += [fault for fault in found if fault not in faults]
            quotes += bool(source)
    return quotes


def _digest(path: Path) -> str | None:
    return sha256(path.read_bytes()) if path.is_file() else None
