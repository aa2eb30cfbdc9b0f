import ast
import graphlib
from collections import defaultdict

import pytest

from tests.support.needs import ROOT

#: A package may import only those before it.
LAYERS = (
    *("errors", "files", "spec", "tables", "workloads", "campaign", "testbed", "store", "jobs", "models"),
    *("advice", "search", "paper", "importing", "autoperf", "report", "queue", "api", "cli", "__main__"),
)
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path.read_text()
    for path in (ROOT / "ddsq").rglob("*.py")
}


def imports(sources):
    """Of each module, wherever they stand: in a function, or for type checking only."""
    graph = {module: set() for module in sources}
    for module, text in sources.items():
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                graph[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                inner = [f"{node.module}.{alias.name}" for alias in node.names]
                graph[module] |= {name if name in sources else node.module for name in inner}
    return {module: (targets & sources.keys()) - {module, "ddsq"} for module, targets in graph.items()}


def upward_imports(sources):
    def layer(module):
        return LAYERS.index(module.split(".")[1])

    return [
        f"{module} imports {target}"
        for module, targets in imports(sources).items()
        for target in targets
        if module == "ddsq" or layer(target) > layer(module)
    ]


def test_each_package_imports_only_from_those_below_it():
    assert upward_imports(SOURCES) == []


def test_no_modules_import_each_other():
    assert len(list(graphlib.TopologicalSorter(imports(SOURCES)).static_order())) == len(SOURCES)


def test_a_cycle_would_be_caught():
    cycle = {
        "ddsq.workloads.a": "def late():\n    from ddsq.testbed import b",
        "ddsq.testbed.b": "import ddsq.workloads.a",
    }
    assert upward_imports(cycle) == ["ddsq.workloads.a imports ddsq.testbed.b"]
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(imports(cycle)).prepare()


def test_no_two_public_classes_share_a_name():
    homes = defaultdict(list)
    for module, text in SOURCES.items():
        for node in ast.parse(text).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(module)
    assert {name: modules for name, modules in homes.items() if len(modules) > 1} == {}
