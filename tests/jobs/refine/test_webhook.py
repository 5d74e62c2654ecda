import logging

import pytest
from support.model_servers import ModelServer, Raw

from signsmith import audit

SECRET = "hooks/T0P-S3CRET?key=K3Y"
HOOKED = {"refine__webhook_variable": "HOOK", "refine__rounds": 0}


class Webhook(ModelServer):
    base_path = ""

    def reply_to(self, request):
        return Raw(b"ok", status=self.script)


def test_it_hears_aggregates_and_its_address_is_kept_nowhere(clinic, night, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    with Webhook(200) as hook:
        monkeypatch.setenv("HOOK", f"{hook.url}/{SECRET}")
        night(**HOOKED)
        night(**HOOKED)  # kept, so nothing is sent
        clinic.add(50, "south", green=40)
        night(**HOOKED)
    assert [(each.path, each.json["status"]) for each in hook.requests] == [
        (f"/{SECRET}", "promoted"),
        (f"/{SECRET}", "needs_attention"),
    ]
    assert hook.requests[1].json["text"] == "signsmith, night 3: needs attention, drift"
    assert not any(word in hook.requests[1].body for word in (b"south", b"green"))
    assert audit(clinic.out).outbound[-1]["destination"] == hook.url
    assert "S3CRET" not in caplog.text
    assert not any(b"S3CRET" in path.read_bytes() for path in clinic.out.rglob("*") if path.is_file())


@pytest.mark.parametrize(("address", "cause"), [("", "Set HOOK"), ("{url}/" + SECRET, "status 500")])
def test_a_notice_that_is_not_delivered_needs_attention(night, monkeypatch, address, cause):
    with Webhook(500) as hook:
        monkeypatch.setenv("HOOK", address.format(url=hook.url))
        result = night(**HOOKED)
    assert (result.status, result.champion_changed) == ("needs_attention", True)
    assert cause in result.alerts[0].text
