"""The shape of the source, beyond the layers that `lint-imports` holds."""

import graphlib
from collections import Counter
from pathlib import Path

import grimp

import signsmith

SOURCE = Path(signsmith.__file__).parent


def test_no_files_import_each_other_in_a_circle():
    """Imports inside functions and for type checking count too, and so do those of a package's `__init__`."""
    graph = grimp.build_graph("signsmith", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(list(SOURCE.rglob("*.py")))


def test_no_package_but_programs_holds_over_an_eighth_of_the_source():
    lines = Counter()
    for path in SOURCE.rglob("*.py"):
        lines[path.relative_to(SOURCE).parts[0]] += len(path.read_bytes().splitlines())
    assert {name for name, count in lines.items() if 8 * count > lines.total()} <= {"programs"}
