"""wheel_licenses.py PREFIX ENVIRONMENT...: copies the licences of all that a wheel bundles into its PREFIX.

It fails if a bundled library comes from none of the conda environments, so that none can lack its licence.
"""

import json
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

# Their code is compiled into zemem's own files.
COMPILED_IN = ("cli11", "fmt", "nlohmann_json", "opencl-headers", "spdlog", "spirv-headers")


@dataclass(frozen=True)
class Package:
    name: str
    description: str
    files: frozenset[str]
    cache: Path


def packages_of(environment: Path) -> list[Package]:
    records = (json.loads(path.read_text()) for path in sorted(environment.glob("conda-meta/*.json")))
    return [
        Package(
            record["name"],
            f"{record['name']} {record['version']}, build {record['build']}: {record['license']}",
            frozenset(record["files"]),
            Path(record["extracted_package_dir"]),
        )
        for record in records
    ]


def origin_of(library: Path, packages: list[Package]) -> Package:
    file = "lib/" + re.sub(r"-[0-9a-f]{8}(?=[-.])", "", library.name)  # without auditwheel's hash
    for package in packages:
        if file in package.files:
            return package
    raise SystemExit(f"{library.name} comes from no conda package, so its licence is not known")


def main(prefix: Path, *environments: Path) -> None:
    # A later environment's package comes first.
    packages = [package for environment in reversed(environments) for package in packages_of(environment)]
    libraries = [*prefix.glob("lib/zemem/bundled/*"), *prefix.glob("lib/zemem/cpp-library/*")]
    used = {origin_of(library, packages) for library in libraries}
    used |= {package for package in packages if package.name in COMPILED_IN}
    licenses = prefix / "share/doc/zemem/licenses"
    for package in used:
        folders = (package.cache / "info/licenses", package.cache / "share/licenses")
        texts = next(filter(Path.is_dir, folders), None)
        if texts is None:
            raise SystemExit(
                f"{package.cache} has no licence. If that cache was cleaned, delete {environments[0]}."
            )
        shutil.copytree(texts, licenses / package.name)
    # The licences of elfutils and libstdc++ are additions to this one, which their packages lack.
    shutil.copy("/usr/share/common-licenses/GPL-3", licenses)
    (licenses / "README").write_text(
        "zemem bundles these packages of conda-forge, whose recipes name their sources.\n"
        "It has changed only the libraries' names and search paths, and has stripped them.\n"
        "You may replace any library in lib/zemem with a build of your own.\n\n"
        + "".join(sorted(f"{package.description}\n" for package in used))
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
