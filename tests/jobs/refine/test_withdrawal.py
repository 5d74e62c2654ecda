import shutil

import pytest
from support.clinics import channel
from support.literature_server import LiteratureServer, Response, forbid_other_hosts
from support.programs import ASYMMETRY, program, reply

from signsmith import InputError, SignsmithError, audit, load_model, refine, review
from signsmith.evidence.document import Document, Section
from signsmith.evidence.identifiers import file_id
from signsmith.jobs.refine.approval import roll_back, status

BORDER = "The border of a drawn melanoma is often irregular, with a ragged or notched edge, unlike that of a nevus."
GROUNDED = {"evidence__ungrounded": "false", "refine__rounds": 0}


def cite(server, shape, border):
    asymmetry = channel("asymmetry", 0, definition="Asymmetry of the shape.", source=shape, quote=ASYMMETRY)
    edge = channel("border_irregularity", 1, definition="Irregularity of the border.", source=border, quote=BORDER)
    server.script = lambda prompt: reply(program(asymmetry, edge))


def signs(clinic):
    return [sign.name for sign in load_model(clinic.out).signs]


@pytest.fixture
def papers(clinic, server):
    (folder := clinic.folder / "papers").mkdir()
    for name, text in (("shape", ASYMMETRY), ("border", BORDER)):
        (folder / f"{name}.md").write_text(f"---\ntitle: The {name} of melanoma\n---\n{text}\n")
    cite(server, *(file_id((folder / f"{name}.md").read_bytes()) for name in ("shape", "border")))
    return folder


def retract(path):
    path.write_text(path.read_text().replace("---\n", "---\nretracted: true\n", 1))


def test_a_retraction_withdraws_its_sign_though_the_model_gets_worse(clinic, papers, night):
    settings = GROUNDED | {"evidence__literature": papers}
    night(**settings)
    retract(papers / "shape.md")
    result = night(**settings)
    assert (result.status, result.champion_because) == ("needs_attention", "withdrawal")
    assert ({alert.kind for alert in result.alerts}, signs(clinic)) == ({"retraction"}, ["border_irregularity"])
    with pytest.raises(InputError, match="asymmetry must stay withdrawn"):
        roll_back(clinic.out, "ada")
    assert night(**settings).status == "kept"
    assert audit(clinic.out).status == "passed"

    retract(papers / "border.md")
    result = night(**settings)
    assert (result.alerts[-1].kind, result.model) == ("no_model", None)
    assert not (clinic.out / "model.signsmith").exists()
    assert audit(clinic.out).status == "passed"


@pytest.mark.parametrize("obstacle", ["cohort", "sandbox"])
def test_a_night_that_cannot_refit_serves_no_retracted_sign(clinic, papers, night, obstacle):
    settings, image = GROUNDED | {"evidence__literature": papers}, clinic.folder / clinic.rows[0][0]
    night(**settings)
    retract(papers / "shape.md")
    if obstacle == "cohort":
        image.write_text("not an image")
    for _ in range(2):
        with pytest.raises(SignsmithError, match="secret-1" if obstacle == "cohort" else "Docker"):
            night(**settings, **({"sandbox__kind": "docker"} if obstacle == "sandbox" else {}))
        with pytest.raises(InputError):
            load_model(clinic.out)
    state, digest = status(clinic.out), (clinic.out / "digest.txt").read_text()
    assert (state.suspended, state.last_night.model, state.last_night.alerts[-1].kind) == (True, None, "no_model")
    assert ("FAILED" in digest, "is retracted" in digest, "secret-" in digest) == (True, True, False)
    assert audit(clinic.out).status == "passed"

    shutil.copy(clinic.out / state.champion.path, clinic.out / "model.signsmith")
    assert [fault.name for fault in audit(clinic.out).faults] == ["model-swapped"]
    assert night(cohort__skip_unreadable="true", **settings).night == 2
    assert (signs(clinic), status(clinic.out).suspended) == (["border_irregularity"], False)
    assert audit(clinic.out).status == "passed"


def test_a_rejected_sign_is_not_served_while_the_literature_cannot_be_read(clinic, papers, night):
    night(**GROUNDED, evidence__literature=papers)
    review(clinic.out, "asymmetry", accept=False, reason="It reads the lamp.", reviewer="ada")
    with pytest.raises(SignsmithError, match="--literature"):
        night(**GROUNDED)
    assert not (clinic.out / "model.signsmith").exists()


def test_a_missing_file_is_told_once_and_withdraws_nothing(clinic, papers, night):
    settings = GROUNDED | {"evidence__literature": papers}
    night(**settings)
    (papers / "shape.md").unlink()
    assert [[alert.kind for alert in night(**settings).alerts] for _ in range(2)] == [["source"], []]
    assert len(signs(clinic)) == 2


def test_a_service_that_is_down_withdraws_nothing_and_its_retraction_does(clinic, server, night, monkeypatch):
    forbid_other_hosts(monkeypatch)
    works = [
        Document(
            id=f"doi:10.1234/{n}", doi=f"10.1234/{n}", origin="x", title="Melanoma", sections=(Section(text=text),)
        )
        for n, text in enumerate((ASYMMETRY, BORDER))
    ]
    cite(server, works[0].id, works[1].id)
    with LiteratureServer(works) as service:
        settings = GROUNDED | {"network__offline": "false", "evidence__sources__endpoints": service.endpoints}
        night(**settings)
        routes, service.routes = service.routes, {"/": Response(status=400)}
        result = night(**settings)
        assert (result.status, len(signs(clinic))) == ("kept", 2)
        assert "2 sources could not be checked" in result.notes[0]
        service.routes, service.documents[1] = routes, works[1].model_copy(update={"retraction": "retracted"})
        assert night(**settings).champion_because == "withdrawal"
    assert signs(clinic) == ["asymmetry"]
    assert audit(clinic.out).status == "passed"


def test_a_reviewers_rejection_withdraws_the_sign_and_a_waiting_winner_that_has_it(clinic, night):
    night()
    clinic.add(60)
    assert night(refine__approval=True).waiting
    review(clinic.out, "green", accept=False, reason="It reads the lamp.", reviewer="ada")
    result = night(refine__approval=True, refine__rounds=0)
    assert ([alert.kind for alert in result.alerts], result.waiting) == (["rejection", "approval"], None)
    assert signs(clinic) == ["blue"]
    assert audit(clinic.out).status == "passed"


def test_the_catalogue_searches_again_only_when_the_literature_changes(clinic, papers):
    study = clinic.study(evidence__ungrounded="false", evidence__literature=papers)
    border = (papers / "border.md").read_text()
    (papers / "border.md").unlink()
    first = refine(study, clinic.out)
    assert refine(study, clinic.out).challenger is None
    (papers / "border.md").write_text(border)
    third = refine(study, clinic.out)
    (offered,) = (path.read_text() for path in clinic.out.glob("nights/0003/programs/*.py"))
    assert (BORDER in offered, ASYMMETRY in offered) == (True, False)
    assert third.challenger.signs > first.champion.signs
