"""Write equations as MathML, which browsers draw without fetching MathJax."""

import re

from docutils import nodes
from docutils.utils.math import MathError
from docutils.utils.math.latex2mathml import tex2mathml
from sphinx.util.logging import getLogger


def _write(translator, node):
    latex = re.sub(r"\\[bB]igg?\b", "", node.astext())  # bracket sizes, which docutils lacks
    try:
        translator.body.append(tex2mathml(latex, isinstance(node, nodes.math_block)))
    except MathError as error:
        getLogger(__name__).warning(str(error), location=node)
    raise nodes.SkipNode


def setup(app):
    """Register the renderer."""
    app.add_html_math_renderer("mathml", (_write, None), (_write, None))
    return {"parallel_read_safe": True}
