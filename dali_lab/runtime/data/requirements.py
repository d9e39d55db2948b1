"""The packages that the runtime needs, which an export names in its docstring."""

from ..graph.data_ref import DataRef
from .formats.registry import formats

_ALWAYS = ["DALI", "NumPy", "cachetools", "filelock", "platformdirs", "pydantic", "tqdm"]
_OF_SCHEMES = {
    **dict.fromkeys(("s3", "s3a"), "s3fs"),
    **dict.fromkeys(("gs", "gcs"), "gcsfs"),
    **dict.fromkeys(("az", "abfs"), "adlfs"),
    "hf": "huggingface_hub",
}


def _has_tiles(data: DataRef) -> bool:
    return data.format == "tiles" or any(map(_has_tiles, data.parts))


def packages_for(data: DataRef | None) -> list[str]:
    if data is None:
        return _ALWAYS
    packages = [*_ALWAYS, "PyArrow", "Pillow", "pycocotools"]
    for url in data.urls():
        scheme = url.partition(":")[0]
        packages += ["fsspec", "aiohttp", *_OF_SCHEMES.get(scheme, "").split()]
    packages += ["pyvips"] if _has_tiles(data) else []
    for leaf in data.leaves():
        found = formats().get("coco" if leaf.format == "demo" else leaf.format)
        packages += found.packages if found else []
        if leaf.options.get("pixels") == "native":
            packages.append("tifffile")
    return list(dict.fromkeys(packages))
