"""Execute a notebook through Jupyter, and print the results of the cells tagged "print"."""

import argparse
import base64
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbconvert import HTMLExporter

CELL_TIMEOUT = 600


def execute(path: Path, small: bool = False) -> nbformat.NotebookNode:
    """If small, a cell whose metadata has that key runs its value instead."""
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells if small else []:
        cell.source = cell.metadata.get("small", cell.source)
    NotebookClient(
        notebook,
        timeout=CELL_TIMEOUT,
        record_timing=False,
        coalesce_streams=True,
        resources={"metadata": {"path": path.parent}},
    ).execute()
    return notebook


def write_page(notebook: nbformat.NotebookNode, page: Path) -> None:
    html, _ = HTMLExporter().from_notebook_node(notebook, {"metadata": {"name": page.stem}})
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text(html, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebook", type=Path)
    parser.add_argument("--html", type=Path, help="write the executed notebook as this page")
    parser.add_argument("--save", action="store_true", help="keep the outputs in the notebook")
    parser.add_argument("--images", type=Path, help='write the image of each cell tagged "NAME.png" here')
    parser.add_argument("--small", action="store_true", help="use the cells' small sizes")
    args = parser.parse_args()

    print(f"Running {args.notebook}", flush=True)
    try:
        notebook = execute(args.notebook, args.small)
    except CellExecutionError as error:
        raise SystemExit(str(error)) from None
    for cell in notebook.cells:
        results = [
            output.data for output in cell.get("outputs", []) if output.output_type == "execute_result"
        ]
        for tag in cell.metadata.get("tags", []):
            if tag == "print":
                print("\n" + results[0]["text/plain"])
            elif tag.endswith(".png") and args.images:
                (args.images / Path(tag).name).write_bytes(base64.b64decode(results[0]["image/png"]))
    if args.save:
        nbformat.write(notebook, args.notebook)
    if args.html:
        write_page(notebook, args.html)
        print(f"\nWrote {args.html}")


if __name__ == "__main__":
    main()
