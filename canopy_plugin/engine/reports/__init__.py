"""Single-file HTML reports, all on one template."""
