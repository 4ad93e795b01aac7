"""The software and the machine that computed a fit. Its last digits depend on both."""

import platform
import re
import zlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel

PACKAGES = ("mixexp", "numpy", "scipy", "pandas", "h5py")
CPU_INFO = Path("/proc/cpuinfo")


class Environment(BaseModel):
    versions: dict[str, str]
    machine: dict[str, str]

    @property
    def tag(self) -> str:
        """How a journal refers to it."""
        return f"{zlib.crc32(self.model_dump_json().encode()):08x}"

    def changes_since(self, earlier: "Environment") -> list[str]:
        then, now = earlier.versions | earlier.machine, self.versions | self.machine
        return [
            f"{name} was {then[name]} and is now {value}"
            for name, value in now.items()
            if name != "host" and then.get(name, value) != value
        ]


@cache
def this_environment() -> Environment:
    model = re.search(r"model name\s*: (.*)", CPU_INFO.read_text()) if CPU_INFO.exists() else None
    return Environment(
        versions={"python": platform.python_version(), **{name: version(name) for name in PACKAGES}},
        machine={
            "host": platform.node(),
            "system": platform.system(),
            "cpu": platform.machine(),
            "processor": model[1] if model else platform.processor(),
        },
    )
