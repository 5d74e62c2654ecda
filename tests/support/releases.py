"""What a release stored, unpacked into a scratch folder, with its own answers. tests/releases/record.py makes both."""

import json
import shlex
import shutil
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

import pytest
from releases.record import HERE, environment
from support.commands import signsmith

RELEASES = sorted(archive.parent for archive in HERE.glob("*/stored.tar.xz"))


def leaves(value, path=""):
    """Nested JSON on one level, so that a failure names the field."""
    if not (value and isinstance(value, dict | list)):
        return {path: json.dumps(value) if isinstance(value, dict | list) else value}
    children = value.items() if isinstance(value, dict) else enumerate(value)
    return {name: leaf for key, child in children for name, leaf in leaves(child, f"{path}/{key}").items()}


ADDED = {
    "external",
    "no_result",
    "problem",
    "skipped_literature",
    "subgroups",
}  # keys of answers that earlier releases lack


class Stored:
    def __init__(self, release: Path, folder: Path):
        shutil.unpack_archive(release / "stored.tar.xz", folder, filter="data")
        self.version, self.folder = release.name, folder
        text = (folder / "answers.json").read_text()
        recorded = json.loads(text.replace(json.loads(text)["folder"], str(folder)))
        self._commands, self._environment = recorded["commands"], recorded["environment"]

    def answer(self, name):
        """What the release answered."""
        return self._commands[name]["answer"]

    def repeat(self, name, *more, exit_codes=None, **options):
        """Today's answer to the command that the release was given."""
        recorded = self._commands[name]
        done = signsmith(*shlex.split(recorded["command"]), *more, "--json", cwd=self.folder, **options)
        assert done.returncode in (exit_codes or [recorded["exit_code"]]), done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return json.loads(done.stdout)

    def assert_same(self, name, found, aside=(), tolerance=0):
        """The same keys but for those `ADDED`, and the same values save under the keys that are `aside`."""
        found, expected = (
            {path: None if set(aside) & set(path.split("/")) else leaf for path, leaf in leaves(answer).items()}
            for answer in (found, self.answer(name))
        )
        found = {path: leaf for path, leaf in found.items() if path in expected or not ADDED & set(path.split("/"))}
        assert found.keys() == expected.keys(), f"only one has {sorted(found.keys() ^ expected.keys())}"
        changed = [
            f"{path} was {was!r} and is {found[path]!r}"
            for path, was in expected.items()
            if found[path] != (pytest.approx(was, abs=tolerance) if isinstance(was, float) else was)
        ]
        assert not changed, "\n".join(changed)

    @contextmanager
    def exactly(self, *, searches_anew=False):
        """For a test's last lines: a difference that other libraries or another processor may explain is a skip.

        A new search may also find something else under another version of signsmith.
        """
        then, now = dict(self._environment), environment()
        if searches_anew:
            then["signsmith"], now["signsmith"] = self.version, metadata.version("signsmith")
        try:
            yield
        except AssertionError:
            if other := [f"{name} {was} (here {now.get(name)})" for name, was in then.items() if was != now.get(name)]:
                pytest.skip(f"all held but the exact comparison with {self.version}, which had {', '.join(other)}")
            raise
