"""The order of the core's modules, which import-linter cannot read."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

CORE = Path(__file__).parents[2] / "core_cython"
# Besides its own, the folders from which each may import.
BELOW = {
    "numerics": [],
    "": ["numerics"],
    "polynomial": ["numerics"],
    "mixture": ["numerics"],
    "mixture.sweep": ["numerics", "mixture"],
    "mixture.moves": ["numerics", "mixture", "mixture.sweep"],
}


def test_no_module_imports_upward_or_in_a_circle():
    graph = {}
    for path in [*CORE.rglob("*.pyx"), *CORE.rglob("*.pxd")]:
        imported = re.findall(r"^from mixexp\.core_cython\.([\w.]+) c?import", path.read_text(), re.MULTILINE)
        graph.setdefault(".".join(path.relative_to(CORE).with_suffix("").parts), set()).update(imported)
    assert "mixture.moves.collapsed" in graph.pop("mixture.chain"), "the chain stands on top of all"
    for module, imported in graph.items():
        folder = module.rpartition(".")[0]
        assert {name.rpartition(".")[0] for name in imported} <= {folder, *BELOW[folder]}, module
        assert "mixture.chain" not in imported
    TopologicalSorter(graph).prepare()
