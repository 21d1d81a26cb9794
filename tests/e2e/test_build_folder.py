"""`.cargo/config.toml` lets checkouts share compiled dependencies, and never their own crates."""

import json
import os
import shutil
import subprocess
import time

import pytest

from tests.local_cloud.processes import ROOT

# Like a crate from the registry, the library has one path for all checkouts and is not in their workspace.
LIBRARY = '[package]\nname = "library"\nversion = "0.1.0"\nedition = "2021"\n'
PROGRAM = """
[workspace]

[package]
name = "program"
version = "0.1.0"
edition = "2021"

[dependencies]
library = {{ path = "{library}" }}
"""


def write_crate(folder, manifest, file, source):
    (folder / "src").mkdir(parents=True)
    (folder / "Cargo.toml").write_text(manifest)
    (folder / "src" / file).write_text(source)


@pytest.fixture
def checkouts(tmp_path):
    """Two checkouts of one program. The second has other source, which is older than any build of the first."""
    library, first, second = tmp_path / "library", tmp_path / "first", tmp_path / "second"
    write_crate(library, LIBRARY, "lib.rs", 'pub fn say(text: &str) { println!("{text}"); }')
    for checkout, body in [(first, 'library::say("first");'), (second, 'library::say("second"); return;')]:
        write_crate(checkout, PROGRAM.format(library=library), "main.rs", f"fn main() {{ {body} }}")
        shutil.copytree(ROOT / ".cargo", checkout / ".cargo")
    yesterday = time.time() - 86_400
    for path in second.rglob("*"):
        os.utime(path, (yesterday, yesterday))
    return first, second


def cargo(checkout, command, *arguments):
    """Runs cargo with a temporary build folder, and with no variable that would override the settings under test."""
    overrides = ("CARGO_BUILD_", "CARGO_TARGET_DIR", "CLIPPY_", "RUSTC_W")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(overrides)}
    environment["CARGO_BUILD_BUILD_DIR"] = str(checkout.parent / "build")
    line = ["cargo", command, "--offline", *arguments]
    return subprocess.run(line, cwd=checkout, env=environment, capture_output=True, text=True, check=False)


def build(checkout):
    """Returns the names of the crates that cargo reused."""
    result = cargo(checkout, "build", "--message-format=json")
    assert result.returncode == 0, result.stderr
    messages = map(json.loads, result.stdout.splitlines())
    return {message["target"]["name"] for message in messages if message.get("fresh")}


def test_a_second_checkout_runs_its_own_binary_and_reuses_the_dependency(checkouts):
    first, second = checkouts
    assert build(first) == set()
    assert build(second) == {"library"}
    assert build(first) == {"library", "program"}
    assert [cargo(checkout, "run").stdout for checkout in checkouts] == ["first\n", "second\n"]


def test_clippy_lints_a_second_checkout_afresh(checkouts):
    first, second = (cargo(checkout, "clippy", "--", "-D", "warnings") for checkout in checkouts)
    assert first.returncode == 0, first.stderr
    assert second.returncode != 0 and "needless_return" in second.stderr, second.stderr
