"""The Sphinx site. Build it with ``make docs``."""

import sys
from importlib.metadata import version as installed_version
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "_extensions"))

project = "skcross"
author = copyright = "The skcross developers"
release = installed_version("skcross")

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_copybutton",
    "sphinx_gallery.gen_gallery",
    "mathml",
]
templates_path = ["_templates"]
exclude_patterns = ["_templates"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

default_role = "literal"
autodoc_typehints = "none"
numpydoc_show_class_members = False
# This would otherwise share a page with a function where file names ignore case.
autosummary_filename_map = {"skcross.diagnostics.Audit": "skcross.diagnostics.Audit-class"}

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py$",
    "image_scrapers": ["saved_plots.scrape"],
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "notebook_extensions": set(),
    "write_computation_times": False,
    "capture_repr": (),
    "doc_module": ("skcross",),
    "backreferences_dir": "generated/uses",
}

html_theme = "pydata_sphinx_theme"
html_title = "skcross"
html_show_sourcelink = False
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_math_renderer = "mathml"
html_theme_options = {"navbar_align": "left", "show_toc_level": 2}
copybutton_exclude = ".linenos, .gp, .go"
