"""The built wheel holds the whole project, and works away from the checkout."""

import shutil
import subprocess
import sys
import zipfile

import pytest
from support.projects import EXAMPLES, ROOT, run_pytest

INSTALLED_AS = {
    "shapecheck": "shapecheck",
    "dnn_reference": "dnn_reference",
    "pytest_plugin": "pytest_shapecheck",
}


def run_module(*args):
    subprocess.run([sys.executable, "-m", *map(str, args)], check=True)


@pytest.fixture
def source(tmp_path):
    """A copy, so that the build leaves nothing in the checkout and finds nothing stale there."""
    for folder in INSTALLED_AS:
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*cache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, tmp_path)
    return tmp_path


def test_the_wheel_serves_a_project_with_its_own_pytest_plugin(source, pytester, monkeypatch):
    run_module("build", "--wheel", "--no-isolation", source)
    (wheel,) = source.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == {
            f"{package}/{file.relative_to(source / folder).as_posix()}"
            for folder, package in INSTALLED_AS.items()
            for file in (source / folder).rglob("*")
            if file.is_file()
        }

    site = source / "site"
    run_module("pip", "install", "--no-index", "--no-deps", "--no-compile", "--target", site, wheel)
    monkeypatch.setenv("PYTHONPATH", str(site))
    for name in ("network.py", "test_network.py"):
        shutil.copy(EXAMPLES / name, pytester.path)
    pytester.makepyfile(
        pytest_plugin="MINE = True",
        test_origin=f"""
            from importlib.metadata import distribution
            import dnn_reference, pytest_plugin, pytest_shapecheck, shapecheck

            def test_origin():
                assert pytest_plugin.MINE
                for package in (dnn_reference, pytest_shapecheck, shapecheck):
                    assert package.__file__.startswith({str(site)!r})
                (entry,) = distribution("pytest-shapecheck").entry_points.select(group="pytest11")
                assert (entry.name, entry.value) == ("shapecheck", "pytest_shapecheck.plugin")
        """,
    )
    result, _ = run_pytest(pytester)
    result.assert_outcomes(passed=26, warnings=0)
