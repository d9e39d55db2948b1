"""The inspector: pictures, tables, audits and profiles of the graph on the canvas."""
