"""Between arrays and BlobProto or Datum."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..proto import caffe_pb2


def blobproto_to_array(blob: Any, return_diff: bool = False) -> NDArray[np.float64]:
    values = (blob.diff or blob.double_diff) if return_diff else (blob.data or blob.double_data)
    old_axes = ("num", "channels", "height", "width")
    if any(map(blob.HasField, old_axes)):
        return np.array(values, np.float64).reshape([getattr(blob, axis) for axis in old_axes])
    return np.array(values, np.float64).reshape(list(blob.shape.dim))


def array_to_blobproto(arr: NDArray[Any], diff: NDArray[Any] | None = None) -> Any:
    blob = caffe_pb2.BlobProto(shape={"dim": arr.shape}, data=arr.astype(float).ravel().tolist())
    if diff is not None:
        blob.diff.extend(diff.astype(float).ravel().tolist())
    return blob


def arraylist_to_blobprotovector_str(arraylist: Iterable[NDArray[Any]]) -> bytes:
    blobs = [array_to_blobproto(array) for array in arraylist]
    return bytes(caffe_pb2.BlobProtoVector(blobs=blobs).SerializeToString())


def blobprotovector_str_to_arraylist(serialized: bytes) -> list[NDArray[np.float64]]:
    return [
        blobproto_to_array(blob) for blob in caffe_pb2.BlobProtoVector.FromString(serialized).blobs
    ]


def array_to_datum(arr: NDArray[Any], label: int | None = None) -> Any:
    """Bytes stay bytes, and any other type becomes floats."""
    if arr.ndim != 3:
        raise ValueError(f"a Datum is channels x height x width, and this has shape {arr.shape}")
    channels, height, width = arr.shape
    datum = caffe_pb2.Datum(channels=channels, height=height, width=width)
    if arr.dtype == np.uint8:
        datum.data = arr.tobytes()
    else:
        datum.float_data.extend(arr.astype(float).ravel().tolist())
    if label is not None:
        datum.label = int(label)
    return datum


def datum_to_array(datum: Any) -> NDArray[Any]:
    if datum.encoded:
        raise ValueError("this Datum holds an image's file in `data`: decode that")
    shape = (datum.channels, datum.height, datum.width)
    if datum.data:
        return np.frombuffer(datum.data, np.uint8).reshape(shape).copy()
    return np.array(datum.float_data, np.float64).reshape(shape)
