"""Discovery and loading of installed plugins through their entry points."""

import os
import subprocess
import sys

import pytest

HOOK_PREAMBLE = "from cj_plugin.hookspecs import hookimpl\n@hookimpl\n"
GREETER_SOURCE = (
    f"{HOOK_PREAMBLE}def cj_register_commands(app):\n"
    "    app.command('greet')(lambda: print('hello'))"
)


@pytest.fixture
def run_with_plugins(tmp_path):
    def run_command(*arguments, allowed=None, **sources):
        for name, source in sources.items():
            (tmp_path / f"{name}.py").write_text(source)
            metadata_directory = tmp_path / f"{name}-1.0.dist-info"
            metadata_directory.mkdir(exist_ok=True)
            (metadata_directory / "METADATA").write_text(
                f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
            )
            (metadata_directory / "entry_points.txt").write_text(f"[cj_plugin]\n{name} = {name}\n")
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        if allowed is not None:
            environment["CJ_ALLOWED_PLUGINS"] = allowed
        command_line = [sys.executable, "-m", "cj_plugin", *arguments]
        return subprocess.run(command_line, env=environment, capture_output=True, text=True)

    return run_command


def test_installed_plugin_is_listed_and_adds_its_command(run_with_plugins):
    assert (
        "greeter (greeter 1.0): cj_register_commands"
        in run_with_plugins("plugins", greeter=GREETER_SOURCE).stdout
    )
    assert run_with_plugins("greet").stdout == "hello\n"


@pytest.mark.parametrize(("allowed", "is_loaded"), [("greeter", True), ("", False)])
def test_allow_list_applies_before_import(run_with_plugins, tmp_path, allowed, is_loaded):
    spy = f"open({str(tmp_path / 'imported')!r}, 'w')"
    output_lines = run_with_plugins(
        "plugins", allowed=allowed, greeter=GREETER_SOURCE, spy=spy
    ).stdout.splitlines()
    assert not (tmp_path / "imported").exists()
    assert "spy (spy 1.0): not loaded, since CJ_ALLOWED_PLUGINS leaves it out" in output_lines
    assert ("greeter (greeter 1.0): cj_register_commands" in output_lines) == is_loaded
    assert {"core", "files"} <= {
        line.split()[0] for line in output_lines if "not loaded" not in line
    }


def test_missing_allowed_plugin_is_an_error(run_with_plugins):
    result = run_with_plugins("plugins", allowed="guard")
    assert (result.returncode, "guard: not installed" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    "source",
    [
        "raise RuntimeError",
        "raise SystemExit(0)",
        f"{HOOK_PREAMBLE}def cj_reasons_to_contineu(): ...",
        f"{HOOK_PREAMBLE}def cj_reasons_to_continue(asignment): ...",
        f"{HOOK_PREAMBLE}def cj_register_commands(app): 1 / 0",
        f"{HOOK_PREAMBLE}def cj_register_commands(app): app.command('x')(42)",
        f"{HOOK_PREAMBLE}def cj_register_commands(app): app.command('analyse')(lambda: None)",
    ],
)
def test_broken_plugin_is_reported_without_a_traceback(run_with_plugins, source):
    result = run_with_plugins("plugins", broken=source)
    assert result.returncode == 2
    assert result.stderr.startswith("Error: Plugin broken could not")
    assert "Traceback" not in result.stderr


def test_return_value_of_register_commands_is_ignored(run_with_plugins):
    assert run_with_plugins("greet", greeter=f"{GREETER_SOURCE}\n    return 42").stdout == "hello\n"


def test_building_the_app_imports_no_slow_library():
    code = "import sys, cj_plugin.cli; cj_plugin.cli.build_app(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "cj_plugin.analysis.commands" in modules
    assert not {"jax", "kafka", "matplotlib", "numpy", "pydantic", "structlog", "torch"} & set(
        modules
    )
