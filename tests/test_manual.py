"""Run the code in the README and docs. A text block after a code block is its expected output."""

import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

pytestmark = pytest.mark.manual

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK_PATTERN = re.compile(
    r"^```(\w+)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE
)


def extract_blocks(page, language):
    return [block[1:] for block in BLOCK_PATTERN.findall(page.read_text()) if block[0] == language]


def select_pages(language):
    return [pytest.param(page, id=page.name) for page in PAGES if extract_blocks(page, language)]


def run_command(*command, **options):
    return subprocess.run(
        command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


def test_every_block_is_in_a_language_that_runs():
    languages = {block[0] for page in PAGES for block in BLOCK_PATTERN.findall(page.read_text())}
    assert languages == {"python", "r", "sh"}


@pytest.mark.parametrize("page", select_pages("python"))
def test_python_blocks(page):
    code, expected = ("".join(parts) for parts in zip(*extract_blocks(page, "python"), strict=True))
    assert run_command(sys.executable, "-c", code).split() == expected.split()


@pytest.mark.r
@pytest.mark.parametrize("page", select_pages("r"))
def test_r_blocks(page, tmp_path):
    """Run a page in one session, after any block that installs the package."""
    libraries = os.pathsep.join([str(tmp_path), os.environ.get("R_LIBS", "")])
    run_script = partial(run_command, "Rscript", "-", env=os.environ | {"R_LIBS": libraries})
    blocks = extract_blocks(page, "r")
    if "install_git" in blocks[0][0]:
        run_script(input=blocks.pop(0)[0])
        assert (tmp_path / "kmerf" / "python" / "kmerf" / "results.py").is_file()
    script = "".join(code if text else f"invisible({{\n{code}}})\n" for code, text in blocks)
    assert run_script(input=script).split() == "".join(text for _, text in blocks).split()


def test_install_command_works_in_a_new_environment(tmp_path):
    (install, _), (test, _) = (block for page in PAGES for block in extract_blocks(page, "sh"))
    assert test == "make test\n"  # Running it here would recurse.
    run_command(sys.executable, "-m", "venv", tmp_path)
    path = os.pathsep.join([str(tmp_path / "bin"), os.environ["PATH"]])
    output = run_command("sh", "-c", install, env=os.environ | {"PATH": path})
    assert output.endswith(extract_blocks(PAGES[0], "python")[0][1])
