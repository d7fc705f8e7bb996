"""Where the plugin's icons and styles are."""

from pathlib import Path

RESOURCES = Path(__file__).parents[1] / "resources"
ICON = RESOURCES / "icons" / "canopy.svg"
STYLES = RESOURCES / "styles"
