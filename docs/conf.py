"""Settings of the manual. The tests run its code blocks and docstring examples."""

from control_gpi import __version__

project = "control_gpi"
release = __version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc"]
exclude_patterns = ["_build"]
default_role = "py:obj"
html_theme = "furo"
myst_heading_anchors = 2
numpydoc_show_class_members = False
autodoc_typehints = "none"
autodoc_member_order = "bysource"
