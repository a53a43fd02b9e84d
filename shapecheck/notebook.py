"""`%load_ext shapecheck`: watch every cell that runs from now on."""

import ast
from types import CodeType
from typing import Any

from shapecheck import magic
from shapecheck.learning.cells import CellFollower
from shapecheck.tracing.crashes import explain
from shapecheck.tracing.importing import Finder
from shapecheck.tracing.rewrite import WatchRewriter
from shapecheck.tracing.watched import WatchedSource
from shapecheck.tracing.watcher import Watcher, print_finding


class _WatchingCompiler:
    """Stands in for the shell's compiler, which parses a cell and then compiles each statement.

    An AST transformer would not do: it never sees the code object, where the sites are put.
    """

    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.compiler = shell.compile
        self.follower = CellFollower(shell)
        self.watcher = Watcher(print_finding, taps=self.follower)
        self.finder = Finder(self.watcher)
        self._cells: dict[str, WatchRewriter] = {}  # a cell may run another, as %%capture does

    def __getattr__(self, name: str) -> Any:
        return getattr(self.compiler, name)

    def ast_parse(self, source: str, filename: str = "<unknown>", symbol: str = "exec") -> Any:
        tree = self.compiler.ast_parse(source, filename, symbol)
        if filename != "<unknown>":  # as from %timeit, which should time the plain code
            numbers = getattr(self.compiler, "_filename_map", {})  # from IPython 8
            number = numbers.get(filename, self.shell.execution_count)
            whole, lines = ast.Module(list(tree.body), []), source.split("\n")
            cell = WatchedSource(whole, lines, f"In [{number}]", self.watcher)
            self._cells[filename] = WatchRewriter(cell)
        return tree

    def __call__(self, tree: Any, filename: str, symbol: str, **options: Any) -> CodeType:
        rewriter = self._cells.get(filename)
        if rewriter and isinstance(tree, ast.AST):
            try:
                return rewriter.link(self.compiler(rewriter.rewrite(tree), filename, symbol))
            except RecursionError:
                self.watcher.unwatched("this statement", "it is nested too deeply")
        code: CodeType = self.compiler(tree, filename, symbol, **options)
        return code

    def after_cell(self, result: Any) -> None:
        self.watcher.known_wrong.clear()
        error = getattr(result, "error_in_exec", None)
        if error and (finding := explain(error)):
            self.watcher.add(finding)
        self.follower.after_cell(result)
        while len(self._cells) > 20:
            del self._cells[next(iter(self._cells))]


def load_ipython_extension(shell: Any) -> None:
    magic.register(shell)
    if not isinstance(shell.compile, _WatchingCompiler):
        shell.compile = watcher = _WatchingCompiler(shell)
        shell.events.register("post_run_cell", watcher.after_cell)
        shell.events.register("pre_run_cell", watcher.follower.before_cell)
        watcher.finder.install()


def unload_ipython_extension(shell: Any) -> None:
    magic.unregister(shell)
    if isinstance(watcher := shell.compile, _WatchingCompiler):
        shell.compile = watcher.compiler
        shell.events.unregister("post_run_cell", watcher.after_cell)
        shell.events.unregister("pre_run_cell", watcher.follower.before_cell)
        watcher.finder.uninstall()
        watcher.watcher.on_finding = None  # functions from earlier cells fall silent too
