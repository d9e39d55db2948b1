"""The protocol buffers of TensorFlow and DALI, as far as they are read here."""

from functools import cache
from typing import Any

# Each message's fields: name, number, and type. A "*" marks a repeated one.
_MESSAGES = {
    "Example": [("features", 1, "Features")],
    "Features": [("feature", 1, "*NamedFeature")],
    "NamedFeature": [("key", 1, "bytes"), ("value", 2, "Feature")],
    "Feature": [("bytes", 1, "BytesList"), ("floats", 2, "FloatList"), ("ints", 3, "Int64List")],
    "BytesList": [("value", 1, "*bytes")],
    "FloatList": [("value", 1, "*float")],
    "Int64List": [("value", 1, "*int64")],
    "LabelMap": [("item", 1, "*LabelItem")],
    "LabelItem": [("name", 1, "string"), ("id", 2, "int64"), ("display_name", 3, "string")],
    "DaliPipeline": [("operators", 5, "*DaliOperator")],
    "DaliOperator": [
        ("inputs", 2, "*DaliInput"),
        ("arguments", 4, "*DaliArgument"),
        ("instance", 5, "string"),
    ],
    "DaliInput": [("keyword", 4, "string")],
    "DaliArgument": [
        ("name", 1, "string"),
        ("floats", 3, "*float"),
        ("ints", 4, "*int64"),
        ("strings", 5, "*bytes"),
        ("bools", 6, "*bool"),
        ("children", 7, "*DaliArgument"),
        ("is_vector", 8, "bool"),
    ],
}


@cache
def message_classes() -> dict[str, Any]:
    from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
    from google.protobuf.descriptor_pool import DescriptorPool
    from google.protobuf.message_factory import GetMessages

    file = FileDescriptorProto(name="dali_lab.proto")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field_name, number, written in fields:
            kind, field = (
                written.removeprefix("*"),
                message.field.add(name=field_name, number=number),
            )
            field.label = field.LABEL_OPTIONAL if kind == written else field.LABEL_REPEATED
            if kind in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, kind
            else:
                field.type = getattr(FieldDescriptorProto, f"TYPE_{kind.upper()}")
                field.options.packed = kind != written and kind in ("float", "int64")
    return GetMessages([file], DescriptorPool())
