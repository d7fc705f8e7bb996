"""The support picker, the point labeller and the settings page."""
