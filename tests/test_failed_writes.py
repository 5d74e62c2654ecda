"""A failed write names its true cause, on real file systems that refuse it."""

import errno
import json
import os
import shutil
import sqlite3
import subprocess
import sys

import pytest
from support.commands import SIGNSMITH, signsmith

from signsmith import run
from signsmith.cache import Cache
from signsmith.errors import RunFailure
from signsmith.runs import registry
from signsmith.storage import write_atomically

MOUNTING = ["unshare", "--map-root-user", "--mount"]  # the mounts are seen by nothing else, and end with the command
# Each makes the folder $0 refuse writes. In a user namespace with no mapping, even root has only an owner's rights.
OBSTACLES = {
    "the file system is read-only": (MOUNTING, 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0"'),
    "the disk is full": (MOUNTING, 'mount -t tmpfs -o size=4k none "$0" && head -c 4096 /dev/zero > "$0/.all"'),
    "this user has no permission": (["unshare", "--user"], 'chmod -R a-w "$0"'),
    "is a file, where a folder should be": ([], 'rm -r "$0" && touch "$0"'),
}


def obstructed(cause, folder, *command):
    namespace, obstacle = OBSTACLES[cause]
    folder.mkdir(exist_ok=True)
    if not shutil.which("unshare") or subprocess.run([*namespace, "true"], capture_output=True).returncode:
        pytest.skip("no user namespaces")
    line = [*namespace, "sh", "-c", f'{obstacle} && exec "$@"', folder, *command]
    return subprocess.run(list(map(str, line)), capture_output=True, text=True, stdin=subprocess.DEVNULL)


@pytest.mark.parametrize("cause", OBSTACLES)
@pytest.mark.parametrize(("place", "fix"), [("home", "SIGNSMITH_HOME"), ("runs", "--out")])
def test_a_run_names_the_cause_before_it_reads_an_image(cause, place, fix, small_study, fresh_home, tmp_path):
    study, out = small_study.cohort.path.with_name("study.toml"), tmp_path / "runs/first"
    done = obstructed(cause, tmp_path / place, *SIGNSMITH, "run", study, "--out", out, "--json")
    error = json.loads(done.stdout)["error"]
    assert done.returncode and "Reading" not in done.stderr
    assert [each for each in OBSTACLES if each in error] == [cause]
    assert str(tmp_path / place) in error and fix in error


@pytest.mark.parametrize("cause", OBSTACLES)
def test_sqlite_does_not_hide_the_cause(cause, tmp_path):
    code = "import sys, pathlib, signsmith.cache as c; c.Cache(pathlib.Path(sys.argv[1])).put({'key': b'value'})"
    done = obstructed(cause, tmp_path / "private", sys.executable, "-c", code, tmp_path / "private/cache.sqlite")
    assert cause in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("is_made", [False, True])
def test_what_only_reads_works_in_a_read_only_home(is_made, small_study, finished_run, tmp_path, monkeypatch):
    if is_made:
        shutil.copytree(finished_run.anchor.parents[1], tmp_path / "user/home")
    monkeypatch.setenv("SIGNSMITH_HOME", str(tmp_path / "user/home"))

    def answer(*arguments):
        done = obstructed("the file system is read-only", tmp_path / "user", *SIGNSMITH, *arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    assert bool(answer("check", small_study.cohort.path)["test_openings"]) == is_made
    image = small_study.cohort.path.parent / "images/mole-001.jpg"
    assert answer("predict", finished_run.model, image)["predictions"]


def test_a_registry_that_alone_is_read_only_is_named(fresh_home):
    registry.count("opening", "first", ["image"])
    (fresh_home / registry.FILE_NAME).chmod(0o444)
    code = "from signsmith.runs.folder import require_home; require_home()"
    done = obstructed("this user has no permission", fresh_home / "other", sys.executable, "-c", code)
    assert "registry.sqlite: this user has no permission" in done.stderr


def test_a_quota_is_not_a_full_disk(small_study, fresh_home, tmp_path, monkeypatch):
    def over_quota(_):
        raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))

    monkeypatch.setattr("os.fsync", over_quota)  # where NFS reports it
    with pytest.raises(RunFailure, match=r"model\.signsmith: this user's disk quota is used up"):
        write_atomically(tmp_path / "model.signsmith", "text")
    with pytest.raises(ValueError, match="quota is used up"):
        run(small_study, tmp_path / "run")


def test_a_locked_database_is_not_a_full_disk(tmp_path):
    cache, other = Cache(tmp_path / "cache.sqlite"), sqlite3.connect(tmp_path / "cache.sqlite")
    cache._database.execute("PRAGMA busy_timeout = 0")
    other.execute("BEGIN EXCLUSIVE")
    with pytest.raises(RunFailure, match="another process keeps it locked"):
        cache.put({"key": b"value"})
    other.close()


def test_doctor_names_a_link_to_a_disk_that_is_not_mounted(fresh_home, tmp_path):
    fresh_home.symlink_to(tmp_path / "scratch/signsmith")
    findings = json.loads(signsmith("doctor", "--json").stdout)["findings"]
    (home,) = [each for each in findings if each["name"] == "home folder"]
    assert not home["ok"] and f"{fresh_home} is a broken link" in home["detail"]
