"""The report: findings, tables and figures as HTML, Markdown and LaTeX."""
