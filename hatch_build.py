"""The build backend: hatchling, and a hook that puts compiled kernels into a wheel.

They serve the Python, Numba and kind of CPU that built it, as when pip installs from source. Any
other compiles on first use, and so does an editable install.
"""

import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from hatchling import build
from hatchling.build import build_editable, build_sdist, build_wheel
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

__all__ = ["build_editable", "build_sdist", "build_wheel"]

get_requires_for_build_editable = build.get_requires_for_build_editable


def get_requires_for_build_wheel(config_settings: dict | None = None) -> list[str]:
    project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
    return project["dependencies"]


class CompiledKernels(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        if version == "editable":
            return
        self._cache = tempfile.TemporaryDirectory()
        warmup = [sys.executable, "-B", "-m", "fastimb", "warmup"]
        variables = os.environ | {"NUMBA_CACHE_DIR": self._cache.name}
        if subprocess.run(warmup, cwd=self.root, env=variables, check=False).returncode:
            self.app.display_warning("The kernels did not compile, and will on first use.")
            return
        compiled = os.path.join(self._cache.name, "fastimb")
        build_data["force_include"][compiled] = "fastimb/_kernels/compiled"
