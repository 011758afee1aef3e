"""Run the vignettes into rendered/. With --check, fail if their text would change."""

import argparse
import difflib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import jupytext
from nbconvert import MarkdownExporter
from nbconvert.preprocessors import ExecutePreprocessor
from nbconvert.writers import FilesWriter

SOURCE_DIRECTORY = Path(__file__).resolve().parent
RENDERED_DIRECTORY = SOURCE_DIRECTORY / "rendered"
R_VIGNETTES = {"r1-introduction": "kmerf.Rmd", "r2-community": "community.Rmd"}


def render_python(source, output_directory):
    notebook = jupytext.read(source)
    kernel_arguments = ["--IPKernelApp.log_level=ERROR"]
    ExecutePreprocessor(
        timeout=600, kernel_name="python3", extra_arguments=kernel_arguments
    ).preprocess(notebook)
    descriptions = []
    for cell in notebook.cells:
        # Notices, such as matplotlib's about its font cache, are not results.
        cell["outputs"] = [o for o in cell.get("outputs", []) if o.get("name") != "stderr"]
        for output in cell.outputs:
            if "image/png" in output.get("data", {}):
                descriptions.append(cell.metadata["alt"])
                output.metadata["filename"] = f"{source.stem}-{len(descriptions)}.png"
        if cell.cell_type != "code":
            del cell["outputs"]
    notebook.metadata["language_info"] = {"name": "python"}
    exporter = MarkdownExporter(
        preprocessors=["nbconvert.preprocessors.CoalesceStreamsPreprocessor"]
    )
    resources = {"output_files_dir": "figures"}
    text, resources = exporter.from_notebook_node(notebook, resources)
    for description in descriptions:
        text = text.replace("![png]", f"![{description}]", 1)
    FilesWriter(build_directory=str(output_directory)).write(text, resources, source.stem)


def render_r(name, output_directory):
    source = output_directory / f"{name}.Rmd"
    shutil.copy(SOURCE_DIRECTORY.parent / "r-wrapper/vignettes" / R_VIGNETTES[name], source)
    r_code = (
        "format <- rmarkdown::github_document(html_preview = FALSE); "
        f"format$knitr$opts_chunk$fig.path <- 'figures/{name}-'; "
        f"invisible(rmarkdown::render('{source.name}', format, quiet = TRUE))"
    )
    subprocess.run(["Rscript", "-e", r_code], cwd=output_directory, check=True)
    source.unlink()
    # knitr writes a figure that has a description as HTML, whose file Sphinx would not copy.
    page = source.with_suffix(".md")
    page.write_text(re.sub(r'<img src="(.*?)" alt="(.*?)".*?/>', r"![\2](\1)", page.read_text()))


def render_vignette(name, output_directory):
    print("Running", name, flush=True)
    for stale in output_directory.glob(f"figures/{name}-*"):
        stale.unlink()
    if name in R_VIGNETTES:
        render_r(name, output_directory)
    else:
        render_python(SOURCE_DIRECTORY / f"{name}.py", output_directory)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    parser.add_argument("prefixes", nargs="*", help="such as 3 or r1; by default, all vignettes")
    arguments = parser.parse_args()
    os.environ.pop("MPLBACKEND", None)  # Any other than the notebook's own would lose the figures.
    names = sorted(source.stem for source in SOURCE_DIRECTORY.glob("[0-9]-*.py"))
    names += list(R_VIGNETTES) if importlib.util.find_spec("rpy2") else []
    names = [name for name in names if name.startswith(tuple(arguments.prefixes) or "")]
    with tempfile.TemporaryDirectory() as temporary_directory:
        output_directory = Path(temporary_directory) if arguments.check else RENDERED_DIRECTORY
        # Most of a vignette's time goes to imports and plots, which use one core.
        with ProcessPoolExecutor(2) as pool:
            list(pool.map(partial(render_vignette, output_directory=output_directory), names))
        changes = [
            line
            for page in sorted(output_directory.glob("*.md"))
            for line in difflib.unified_diff(
                (RENDERED_DIRECTORY / page.name).read_text().splitlines(True),
                page.read_text().splitlines(True),
                page.name,
            )
        ]
    if changes:
        sys.exit(
            "".join(changes) + "\nThe vignettes changed. If that is intended, run: make vignettes"
        )


if __name__ == "__main__":
    main()
