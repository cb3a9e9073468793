"""Results as text, tables, charts and pages."""
