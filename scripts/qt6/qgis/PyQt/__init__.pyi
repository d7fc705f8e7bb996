from typing import Any

sip: Any
