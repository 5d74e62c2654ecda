import datetime

import pytest
from support.clinics import Clinic, improving
from support.model_servers import OpenAIServer

from signsmith import refine


@pytest.fixture
def clinic(tmp_path, fresh_home):
    return Clinic(tmp_path / "clinic")


@pytest.fixture
def server():
    with OpenAIServer(improving) as server:
        yield server


@pytest.fixture
def night(clinic, server):
    """Runs the next night, a day after the last unless `days` says otherwise."""
    gaps = []

    def run(days=1, champion=None, **settings):
        gaps.append(days)
        today = datetime.date(2030, 1, 1) + datetime.timedelta(sum(gaps))
        return refine(clinic.study(server, **settings), clinic.out, champion=champion, today=today)

    return run
