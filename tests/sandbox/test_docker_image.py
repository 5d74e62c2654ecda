"""The image holds what any layout of Python needs, and one that is broken is neither hidden nor kept."""

import io
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import docker
import pytest
from hypothesis import given
from hypothesis import strategies as st

from signsmith.errors import InputError, RunFailure
from signsmith.sandbox import docker_image, host_files
from signsmith.sandbox.backend import Profile, linked_packages
from signsmith.sandbox.docker_engine import DockerBackend
from signsmith.sandbox.pool import open_backend
from signsmith.sandbox.settings import SandboxSettings
from signsmith.sandbox.worker import Worker

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the image is made of this machine's files on Linux")

GREETER = "def serve(setup):\n    import ctypes, sys\n    print('hello', flush=True)\n    sys.stdin.read()\n"
BARE = Profile((), (), {"signsmith.sandbox.inside.greeter": GREETER}, "greeter", {})


@pytest.fixture
def client(docker_host):
    with docker.APIClient(base_url=docker_host) as opened:
        yield opened


@pytest.fixture
def small_python(client, monkeypatch):
    """The standard library's larger packages would only make each build slow."""
    kept = {"collections", "ctypes", "encodings", "importlib", "json", "re", "pathlib", "zipfile", "urllib", "string"}
    folders = {each.name for each in Path(os.__file__).parent.iterdir() if each.is_dir()}
    monkeypatch.setattr(host_files, "UNUSED_FOLDERS", folders - kept - {"lib-dynload"})
    yield
    docker_image.remove_image(client, docker_image.image_name(BARE))


def compiled(path, source, *options):
    if not shutil.which("cc"):
        pytest.skip("no C compiler")
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cc", "-fPIC", "-o", path, "-xc", "-", "-xnone", *options], input=source.encode(), check=True)
    return path


def image_tags(client):
    return {tag for each in client.images(name=docker_image.REPOSITORY) for tag in each["RepoTags"]}


@pytest.mark.parametrize(
    ("soname", "rpath"),
    [
        ("libanswer.so.1", "$ORIGIN/../lib"),  # conda
        ("$ORIGIN/../lib/libanswer.so.1", "/nowhere"),  # python-build-standalone
        ("libanswer.so.1", "$ORIGIN/../empty/../lib"),  # through a folder that nothing else needs
        ("libanswer.so.1", "$ORIGIN/../shortcut/../../lib"),  # which is not where the tidied path leads
    ],
)
def test_a_program_finds_its_library_in_the_image(soname, rpath, client, tmp_path):
    prefix = tmp_path / "a user's Pythön"
    library = compiled(prefix / "store/1.2.so", "int answer() { return 42; }", "-shared", f"-Wl,-soname,{soname}")
    main = "int answer(); int main() { return answer(); }"
    program = compiled(prefix / "bin/main.so", main, library, f"-Wl,-rpath,{rpath}")
    for folder in ("lib", "empty", "far/away"):
        (prefix / folder).mkdir(parents=True)
    (prefix / "lib/libanswer.so.1").symlink_to("../store/1.2.so")
    (prefix / "shortcut").symlink_to(prefix / "far/away")
    (prefix / "far/away/patients.csv").write_text("not needed")

    files = {program, *host_files.linked_objects([program])}
    assert prefix / "far/away/patients.csv" not in host_files.with_their_routes(files)
    docker_image.import_files(client, name := "signsmith-test:linked", files)
    limits = client.create_host_config(network_mode="none")
    container = client.create_container(name, [str(program)], user="65534", host_config=limits)
    try:
        client.start(container)
        assert client.wait(container)["StatusCode"] == 42, client.logs(container)
    finally:
        client.remove_container(container, force=True)
        docker_image.remove_image(client, name)


def test_libraries_are_found_by_the_environment_and_by_the_interpreters_own_folder(tmp_path, monkeypatch):
    library = compiled(tmp_path / "lib/libanswer.so", "int answer() { return 42; }", "-shared")
    source = "int answer(); int ask() { return answer(); }"
    extension = compiled(tmp_path / "extension.so", source, "-shared", f"-L{library.parent}", "-lanswer")
    assert library not in host_files.linked_objects([extension])
    with monkeypatch.context() as patch:
        patch.setenv("LD_LIBRARY_PATH", f":{library.parent}")
        assert library in host_files.linked_objects([extension])
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path))
    assert library in host_files.linked_objects([extension])


def test_a_library_that_is_loaded_by_name_is_found(tmp_path):
    kernels = compiled(tmp_path / "libkernels.so", "int answer() { return 42; }", "-shared")
    (tmp_path / "numpy.py").write_text(f"import ctypes; ctypes.CDLL({str(kernels)!r})")
    found = host_files.objects_loaded_by_name([str(tmp_path)], {})
    assert kernels in found and "libseccomp.so.2" in {each.name for each in found}


@given(st.lists(st.sampled_from(["a", "b", "..", "up", "over", "absolute"]), max_size=6))
def test_a_route_holds_no_detour_and_ends_at_the_real_file(steps):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        for folder in (root, root / "a", root / "a/b", root / "b"):
            folder.mkdir(exist_ok=True)
            (folder / "file").touch()
            for link, target in (("up", ".."), ("over", "../b"), ("absolute", root / "a/b")):
                (folder / link).symlink_to(target)
        path = root.joinpath(*steps, "file")
        route = host_files.with_their_routes([path])
        assert [each for each in route if each.is_file()] == [path.resolve()] * path.exists()
        assert all(each.parent == each.parent.resolve() and each.parent in {*route, Path("/")} for each in route)


def test_packages_that_were_installed_as_links_are_traced(tmp_path):
    for name in ("cache/one/one-1.dist-info", "site/one-1.dist-info", "site/two-1.dist-info"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "cache/one/one-1.dist-info/METADATA").touch()
    (tmp_path / "site/two-1.dist-info/METADATA").touch()
    (tmp_path / "site/one-1.dist-info/METADATA").symlink_to(tmp_path / "cache/one/one-1.dist-info/METADATA")
    assert linked_packages([str(tmp_path / "site")]) == [str(tmp_path / "cache/one")]


def test_an_image_that_does_not_start_is_shown_and_not_kept(client, small_python, caplog):
    before, broken = image_tags(client), replace(BARE, sources={"signsmith.sandbox.inside.greeter": "import absent"})
    with pytest.raises(InputError, match=r"(?s)does not start.*No module named 'absent'"):
        open_backend("docker", None, broken)
    assert open_backend("auto", None, broken).kind == "kernel"
    assert "No module named 'absent'" in caplog.text and image_tags(client) == before


@pytest.mark.parametrize("has_python", [False, True])
def test_a_broken_image_in_the_cache_is_built_again(has_python, client, small_python):
    files = {host_files.THIS_PYTHON, *host_files.linked_objects([host_files.THIS_PYTHON])}
    docker_image.import_files(client, docker_image.image_name(BARE), files if has_python else [Path(__file__)])
    with pytest.raises(RunFailure, match="Run the same command"):
        Worker(DockerBackend(None, BARE), SandboxSettings())._exchange(b"")
    channel = DockerBackend(None, BARE).start()
    try:
        assert channel.read(5, 60) == b"hello"
    finally:
        channel.close()


def test_a_read_only_home_does_not_stop_a_build(client, small_python, fresh_home):
    fresh_home.touch()
    DockerBackend(None, BARE)
    assert docker_image.image_name(BARE) in image_tags(client)


def test_a_failed_build_shows_its_output(client, monkeypatch):
    """As on macOS and Windows, but from a base that is at hand, and which lacks apt-get."""
    shell = Path("/bin/sh")
    linked = [word for word in subprocess.check_output(["ldd", shell], text=True).split() if word.startswith("/")]
    docker_image.import_files(client, base := "signsmith-test:base", [shell, *map(Path, linked)])
    build = docker.APIClient.build

    def from_the_base(self, fileobj, **options):
        steps = fileobj.read().partition(b"\n")[2]
        return build(self, fileobj=io.BytesIO(f"FROM {base}\n".encode() + steps), network_mode="none", **options)

    monkeypatch.setattr(docker.APIClient, "build", from_the_base)
    monkeypatch.setattr(docker_image, "FROM_THIS_MACHINE", False)
    try:
        with pytest.raises(InputError, match=r"(?s)could not build.*apt-get: (command )?not found.*non-zero code"):
            DockerBackend(None, BARE)
    finally:
        docker_image.remove_image(client, base)
