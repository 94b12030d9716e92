"""Sphinx's settings for `make api`."""

project = "tfnmt"
extensions = ["sphinx.ext.autodoc"]
default_role = "code"
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
html_show_copyright = False
