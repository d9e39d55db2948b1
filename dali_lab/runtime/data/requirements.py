"""The packages that the runtime needs, which an export names in its docstring."""

from ..graph.data_ref import DataRef

_ALWAYS = ["DALI", "NumPy", "cachetools", "filelock", "platformdirs", "pydantic", "tqdm"]
_BY_FORMAT = {
    "tfrecord": ["google-crc32c", "protobuf"],
    "voc": ["defusedxml"],
    "yolo": ["PyYAML"],
}


def packages_for(data: DataRef | None) -> list[str]:
    if data is None:
        return _ALWAYS
    packages = [*_ALWAYS, "PyArrow", "Pillow"]
    for leaf in data.leaves():
        packages += _BY_FORMAT.get(leaf.format, [])
        if leaf.options.get("pixels") == "native":
            packages.append("tifffile")
    return list(dict.fromkeys(packages))
