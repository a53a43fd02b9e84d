"""Run as a script in a fresh interpreter: find the parent's packages, then serve or run a job.

A package is found by its own location, so that the folder around it (a checkout, say, with a
class's submissions in it) needs neither a place on `sys.path` nor to be readable.
"""

import json
import os
import sys
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location


class _Finder:
    def __init__(self, origins: dict[str, str]) -> None:
        self._origins = origins

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        origin = self._origins.get(name)
        if origin is None or origin.endswith((".py", ".pyc", ".so", ".pyd")):
            return spec_from_file_location(name, origin) if origin else None
        namespace = ModuleSpec(name, None)
        namespace.submodule_search_locations = [origin]
        return namespace


if __name__ == "__main__":
    setup = json.loads(sys.argv.pop(1))
    sys.path += [folder for folder in setup["libraries"] if folder not in sys.path]
    sys.meta_path.insert(0, _Finder(setup["origins"]))
    answers = os.dup(1)
    os.dup2(2, 1)  # nowhere: a module that prints must not be taken for an answer
    try:
        from shapecheck.isolation.server import main

        main(setup, answers)
    except Exception:
        import traceback

        os.write(answers, traceback.format_exc().encode())
