"""The import statements in a user's file."""

import ast
from collections.abc import Callable, Iterator
from importlib.util import resolve_name


def imported_by(tree: ast.Module, package: str) -> Iterator[str]:
    """The names of all that may be modules."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


def with_imports_hoisted(tree: ast.Module, is_own: Callable[[str], bool]) -> ast.Module:
    """The user's modules that functions import are imported just before them instead, so that
    they are saved with a run, and travel with its classes."""
    statements, tree.body = tree.body, []
    for statement in statements:
        hoister = _Hoister(is_own)
        for node in ast.walk(statement):
            if isinstance(node, ast.FunctionDef):
                hoister.visit(node)
        aliases = (ast.alias(name, f"_imported_{name}") for name in hoister.modules)
        tree.body += [*(ast.copy_location(ast.Import([a]), statement) for a in aliases), statement]
    return ast.fix_missing_locations(tree)


class _Hoister(ast.NodeTransformer):
    def __init__(self, is_own: Callable[[str], bool]) -> None:
        self.is_own = is_own
        self.modules: dict[str, None] = {}

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        return [
            self._bind(alias, alias.name, "", node)
            if "." not in alias.name and self.is_own(alias.name)
            else ast.copy_location(ast.Import([alias]), node)
            for alias in node.names
        ]

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        if node.level or not node.module or "." in node.module or not self.is_own(node.module):
            return [node]
        return [self._bind(alias, node.module, alias.name, node) for alias in node.names]

    def _bind(self, alias: ast.alias, module: str, member: str, place: ast.stmt) -> ast.stmt:
        self.modules[module] = None
        value: ast.expr = ast.Name(f"_imported_{module}", ast.Load())
        value = ast.Attribute(value, member, ast.Load()) if member else value
        target = ast.Name(alias.asname or alias.name, ast.Store())
        return ast.copy_location(ast.Assign([target], value), place)
