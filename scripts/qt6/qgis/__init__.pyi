from typing import Any

processing: Any
