"""Caffe's messages and enums, made from the library's own schema."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from .._core import schema

# The class that generated code gives an enum, whose own module is private.
_ENUM: Any = type(descriptor_pb2.FieldDescriptorProto.Type)


def _definitions() -> dict[str, Any]:
    written = descriptor_pb2.FileDescriptorProto.FromString(schema())
    # A pool of its own, so that another package's caffe.proto cannot clash with it.
    pool = descriptor_pool.DescriptorPool()
    pool.Add(written)
    file = pool.FindFileByName(written.name)
    found: dict[str, Any] = {}
    for name, message in file.message_types_by_name.items():
        found[name] = message_factory.GetMessageClass(message)
    for name, enum in file.enum_types_by_name.items():
        found[name] = _ENUM(enum)
        found.update((value.name, value.number) for value in enum.values)
    return found


_DEFINITIONS = _definitions()
globals().update(_DEFINITIONS)


def __getattr__(name: str) -> Any:
    raise AttributeError(f"Lungo's schema has no `{name}`")
