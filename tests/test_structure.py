"""The package's imports point one way, and each class has a name of its own."""

import ast
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import skimage_mulfr

ROOT = Path(skimage_mulfr.__file__).parent


def parse(root):
    """Yield (module, its package, syntax tree). A stub counts, as it lists the lazy imports."""
    for path in sorted([*root.rglob("*.py"), *root.rglob("*.pyi")]):
        package = ".".join(path.parent.relative_to(root.parent).parts)
        module = package if path.stem == "__init__" else f"{package}.{path.stem}"
        yield module, package, ast.parse(path.read_bytes())


def imports(root):
    """Return the pairs (module, module that it imports), wherever the statement stands."""
    files = list(parse(root))
    modules = {module for module, _, _ in files}
    pairs = set()
    for module, package, tree in files:
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                pairs |= {(module, alias.name) for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), package)
                names = (f"{source}.{alias.name}" for alias in node.names)
                pairs |= {(module, name if name in modules else source) for name in names}
    return {(module, imported) for module, imported in pairs if imported in modules}


def circle(pairs, depth=None):
    """Return a circle of imports among names cut to `depth` parts, or [] if there is none."""
    graph = TopologicalSorter()
    for pair in sorted(pairs):
        module, imported = (".".join(name.split(".")[:depth]) for name in pair)
        if module != imported:
            graph.add(imported, module)
    try:
        graph.prepare()
    except CycleError as error:
        return error.args[1]
    return []


def repeated_classes(root):
    homes = defaultdict(list)
    for module, _, tree in parse(root):
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(module)
    return {name: modules for name, modules in homes.items() if len(modules) > 1}


@pytest.mark.parametrize("depth", [None, 2], ids=["modules", "packages"])
def test_no_import_circle(depth):
    found = circle(imports(ROOT), depth)
    assert not found, " imports ".join(found)


def test_no_class_name_is_used_twice():
    assert repeated_classes(ROOT) == {}


@pytest.mark.parametrize(
    "back",
    [
        "def late():\n    from ..a.one import Row",
        "if TYPE_CHECKING:\n    from ..a import one",
        "import toy.a.one",
    ],
)
def test_the_checks_find_planted_faults(tmp_path, back):
    root = tmp_path / "toy"
    for name, text in {"a/one": "from ..b import two", "b/two": "", "b/three": back}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / f"{name}.py").write_text(text)
    assert circle(imports(root)) == []
    assert set(circle(imports(root), 2)) == {"toy.a", "toy.b"}

    (root / "b/two.py").write_text(f"{back}\nclass Row: ...\nclass _Row: ...")
    assert set(circle(imports(root))) == {"toy.a.one", "toy.b.two"}
    assert repeated_classes(root) == {"Row": ["toy.b.two"] * 2}
