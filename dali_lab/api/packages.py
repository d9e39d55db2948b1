"""Finds installed packages that conflict with dali-lab or with each other."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

_BUILDS = {"DALI": "nvidia-dali-cuda", "CuPy": "cupy-cuda"}
"""How the names start of the packages that have a build for each version of CUDA."""
_OUR_BUILDS = ("nvidia-dali-cuda120", "cupy-cuda12x")
_CHECKED_ELSEWHERE = (*_BUILDS.values(), "nvidia-cuda-nvrtc", "jupyterlab")
"""The doctor's other checks report these if they are missing."""


@dataclass(frozen=True)
class Finding:
    subject: str
    status: str
    """One of "ok", "note" and "fault"."""
    detail: str
    remedy: str = ""


def installed_versions() -> dict[str, str]:
    """Of two copies on the path, the one that is imported counts."""
    found = [(canonicalize_name(x.name), x.version) for x in metadata.distributions() if x.name]
    return dict(reversed(found))


def conflicts() -> Iterator[Finding]:
    versions = installed_versions()
    yield from _second_builds(versions)
    for owner in ("dali-lab", "torch", *builds_of("DALI", versions), *builds_of("CuPy", versions)):
        if owner in versions:
            yield from _unmet_requirements(owner, versions)


def builds_of(subject: str, versions: Mapping[str, str]) -> list[str]:
    """The user's own builds come before the one that dali-lab installs."""
    names = [name for name in versions if name.startswith(_BUILDS[subject])]
    return sorted(names, key=lambda name: (name in _OUR_BUILDS, name))


def _second_builds(versions: Mapping[str, str]) -> Iterator[Finding]:
    """The builds for two versions of CUDA overwrite each other's files."""
    for subject in _BUILDS:
        if len(names := builds_of(subject, versions)) > 1:
            kept, others = names[0], " ".join(names[1:])
            remedy = (
                f"pip uninstall -y {others} && "
                f"pip install --force-reinstall --no-deps {kept}=={versions[kept]}"
            )
            yield Finding(subject, "fault", f"both {others} and {kept} are installed", remedy)


def _unmet_requirements(owner: str, versions: Mapping[str, str]) -> Iterator[Finding]:
    for wanted in map(Requirement, metadata.requires(owner) or ()):
        name = canonicalize_name(wanted.name)
        if wanted.marker and not wanted.marker.evaluate({"extra": ""}):
            continue
        if name in versions and wanted.specifier.contains(versions[name], prereleases=True):
            continue
        if name not in versions and (owner != "dali-lab" or name.startswith(_CHECKED_ELSEWHERE)):
            continue
        text, found = f"{name}{wanted.specifier}", versions.get(name, "none")
        remedy = f"pip install '{text}'"
        if name == "cuda-bindings":  # Changing that would break whichever of the two it suits.
            cupy = next(iter(builds_of("CuPy", versions)), "")
            remedy += f" '{cupy}<14.3'" if cupy and owner == "torch" else ""
            remedy = f"pip install '{cupy}<14.3'" if owner == cupy else remedy
        yield Finding(name, "fault", f"{owner} needs {text}, and {found} is installed", remedy)
