"""The packages that the runtime needs, which an export names in its docstring."""

from ..graph.data_ref import DataRef
from .formats.registry import formats

_ALWAYS = ["DALI", "NumPy", "cachetools", "filelock", "platformdirs", "pydantic", "tqdm"]


def packages_for(data: DataRef | None) -> list[str]:
    if data is None:
        return _ALWAYS
    packages = [*_ALWAYS, "PyArrow", "Pillow", "pycocotools"]
    for leaf in data.leaves():
        found = formats().get("coco" if leaf.format == "demo" else leaf.format)
        packages += found.packages if found else []
        if leaf.options.get("pixels") == "native":
            packages.append("tifffile")
    return list(dict.fromkeys(packages))
