"""Mends what makes the protobuf library refuse a message: text that is not UTF-8, and deep nesting."""

from functools import cache

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message
from opentelemetry.proto.common.v1.common_pb2 import AnyValue

from traces.formats import bounds

_MENDED = (FieldDescriptor.TYPE_STRING, FieldDescriptor.TYPE_MESSAGE)
_TOO_DEEP = AnyValue(string_value=bounds.TOO_DEEP).SerializeToString()


def repair(schema: Descriptor, data: bytes, depth: int = 0) -> bytes:
    if schema is AnyValue.DESCRIPTOR:
        depth += 1
        if depth > bounds.PROTOBUF_VALUE_DEPTH:
            return _TOO_DEEP
    message = _shallow(schema).FromString(data)
    for field, values in message.ListFields():
        inner = schema.fields_by_number[field.number].message_type
        values[:] = [
            repair(inner, value, depth) if inner else value.decode(errors="replace").encode()
            for value in values
        ]
    return message.SerializeToString()


@cache
def _shallow(schema: Descriptor) -> type[Message]:
    """A class that reads the strings and messages of `schema` as bytes, and passes the rest through."""
    file = descriptor_pb2.FileDescriptorProto(name="shallow.proto", syntax="proto3")
    message = file.message_type.add(name="Shallow")
    raw = descriptor_pb2.FieldDescriptorProto
    for field in schema.fields:
        if field.type in _MENDED:
            message.field.add(
                name=field.name, number=field.number, type=raw.TYPE_BYTES, label=raw.LABEL_REPEATED
            )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Shallow"))
