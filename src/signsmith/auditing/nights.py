"""The rest of a refinement's audit: each night's ledger, every change of champion, and the models that are kept."""

from pathlib import Path
from typing import Any

from signsmith.auditing.integrity import Examination, digest_of_file, listed
from signsmith.boundary.ledger import FILE_NAME, BrokenLedger, Entry, read_entries
from signsmith.runs.folder import model_path
from signsmith.runs.refinement import History, night_folder


def check_nights(found: Examination, run: Path, journal: list[Entry]) -> None:
    history, archives = History(run, journal), dict[str, Path]()
    if not (nights := history.all("night_started")):
        return
    for night in (each["night"] for each in nights):
        folder, own = night_folder(run, night), _night_entries(found, history, night)
        found.check_ledger(folder, own, night)
        archives |= {digest: folder for each in own if each.kind == "source_archived" for digest in each.files.values()}
    _check_succession(found, journal)
    _check_models(found, history, archives)
    found.author = "; ".join(dict.fromkeys(each["author"] for each in nights))
    found.test_openings += [{"fold": f"night {each['night']}", **each} for each in listed(journal, "comparison_opened")]


def _night_entries(found: Examination, history: History, night: int) -> list[Entry]:
    try:
        entries = read_entries(night_folder(history.folder, night) / FILE_NAME)
    except BrokenLedger as broken:
        found.fault(broken.fault, broken.detail, night)
        return []
    except OSError:
        found.fault("file-missing", FILE_NAME, night)
        return []
    ended = history.last("night_ended", night)
    signed = ended or history.last("night_broken_off", night) or {"entries": 0}
    if len(entries) < (count := signed["entries"]):
        found.fault("ledger-truncated", f"{count} entries were signed, and {len(entries)} are left", night)
    elif count and entries[count - 1].hash != signed["head"]:
        found.fault("ledger-rewritten", "the chain does not lead to the head that was signed", night)
    elif len(entries) > count:
        name = "ledger-extended" if ended else "night-unfinished"
        found.fault(name, f"the entries after line {count} are not signed", night)
    return entries


def _check_succession(found: Examination, entries: list[Entry]) -> None:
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
                found.fault("seal-broken", f"{line}: test data was opened before its models were frozen")
        elif entry.kind == "comparison":
            opening = opened.get(data["night"], {})
            if opening.get("challenger") != data["model"]:
                found.fault("seal-broken", f"{line}: test data was scored with no recorded opening")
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
                found.fault("promotion-unearned", f"{line}: {model} became champion with no right to")
            reigned.add(champion := model)


def _check_models(found: Examination, history: History, archives: dict[str, Path]) -> None:
    """Only the deployed model's sources must still stand today."""
    folder, deployed, name = history.folder, history.deployed, model_path(history.folder).name
    if digest_of_file(folder, name) != deployed.sha256 if deployed else (folder / name).exists():
        found.fault("model-swapped", f"{name} is not the champion that the ledger names")
    retracted, kept = {each["source"] for each in history.all("retraction")}, history.kept
    found.files += len(kept)
    for contender in (each for each in history.contenders.values() if each.path in kept):
        if (digest := digest_of_file(folder, contender.path)) != contender.sha256:
            found.fault("model-swapped" if digest else "file-missing", contender.path)
            continue
        path, serves = folder / contender.path, contender == deployed
        for verdict in found.check_model(path, lambda source: archives.get(source, folder), found.ungrounded, serves):
            if serves and verdict.source and verdict.source.id in retracted:
                found.fault("evidence-failed", f"{name} cites {verdict.source.id}, which is retracted")
