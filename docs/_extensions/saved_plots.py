"""Show in the gallery the plots that an example saves."""

from pathlib import Path

from sphinx_gallery.scrapers import figure_rst


def scrape(block, block_vars, gallery_conf):
    """Move the example's new pictures into the site, and return the markup that shows them."""
    folder = Path(block_vars["src_file"]).parent / "build" / "examples"
    saved = sorted(folder.glob("*.png"), key=lambda path: path.stat().st_mtime_ns)
    moved = [path.replace(next(block_vars["image_path_iterator"])) for path in saved]
    # One call for each, or they would be shrunk to fit side by side.
    return "\n".join(figure_rst([path], gallery_conf["src_dir"], path.stem) for path in moved)
