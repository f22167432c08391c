"""Files that liblmdb and libhdf5 can write, in ways that Lungo's own writers never do."""

import ctypes
import json
import random
from collections import Counter
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_int64, c_size_t, c_uint, c_void_p
from ctypes.util import find_library

import pytest


@pytest.fixture(scope="module")
def lmdb():
    return ctypes.CDLL(find_library("lmdb"))


@pytest.fixture(scope="module")
def hdf5():
    return ctypes.CDLL(find_library("hdf5_serial") or find_library("hdf5"))


class Bytes(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("data", c_char_p))


def value_of(data):
    return byref(Bytes(len(data), data))


@contextmanager
def transaction(lmdb, folder, flags=0):
    environment, begun, table = c_void_p(), c_void_p(), c_uint()
    lmdb.mdb_env_create(byref(environment))
    lmdb.mdb_env_set_mapsize(environment, c_size_t(1 << 30))
    no_sync = 0x10000
    assert lmdb.mdb_env_open(environment, bytes(folder), no_sync, 0o644) == 0
    assert lmdb.mdb_txn_begin(environment, None, 0, byref(begun)) == 0
    assert lmdb.mdb_dbi_open(begun, None, flags, byref(table)) == 0
    yield begun, table
    assert lmdb.mdb_txn_commit(begun) == 0
    lmdb.mdb_env_close(environment)


def datum(label, width):
    """One row of grey pixels."""
    size = bytes([width & 127 | 128, width >> 7])
    return b"\x08\x01\x10\x01\x18" + size + b"\x22" + size + bytes(width) + bytes([0x28, label])


def lacks_its_last_pages(file):
    data = file.read_bytes()
    page = int.from_bytes(data[40:44], "little")
    last = max(int.from_bytes(data[at + 136 : at + 144], "little") for at in (0, page))
    return len(data) <= last * page


@pytest.mark.parametrize("flags", [0, 0x02, 0x08], ids=["plain", "reverse_keys", "integer_keys"])
def test_an_lmdb_is_whole_after_any_puts_and_deletes(flags, lmdb, tool, tmp_path):
    draw = random.Random(1)
    labels = {}
    short_files = 0
    for _ in range(12):
        with transaction(lmdb, tmp_path, flags) as table:
            added = [draw.randrange(3000).to_bytes(8, "little") for _ in range(300)]
            for key in added:
                labels[key] = draw.randrange(5)
                record = datum(labels[key], draw.choice([9, 300, 1500, 9000]))
                assert lmdb.mdb_put(*table, value_of(key), value_of(record), 0) == 0
            for key in dict.fromkeys(added[draw.choice([5, 250]) :]):
                assert lmdb.mdb_del(*table, value_of(key), None) == 0
                del labels[key]
        short_files += lacks_its_last_pages(tmp_path / "data.mdb")
        seen = json.loads(tool("inspect", tmp_path, "--json").stdout)
        counts = {each["label"]: each["records"] for each in seen["labels"]}
        assert counts == Counter(labels.values())
    assert short_files > 0


def test_an_lmdb_with_duplicate_keys_is_refused_as_such(lmdb, tool, tmp_path):
    with transaction(lmdb, tmp_path, flags=0x04) as table:
        for label in (0, 1):
            assert lmdb.mdb_put(*table, value_of(b"key"), value_of(datum(label, 9)), 0) == 0
    assert "MDB_DUPSORT" in tool("inspect", tmp_path, status=1).stderr


def write_hdf5_weights(hdf5, path, kind):
    def made(function, *arguments):
        function.restype = c_int64
        handle = c_int64(function(*arguments))
        assert handle.value >= 0
        return handle

    hdf5.H5open()
    default = c_int64(0)
    one = (ctypes.c_uint64 * 1)(1)
    file = made(hdf5.H5Fcreate, bytes(path), 2, default, default)
    space = made(hdf5.H5Screate_simple, 1, one, None)
    links = made(hdf5.H5Pcreate, c_int64.in_dll(hdf5, "H5P_CLS_LINK_CREATE_ID_g"))
    hdf5.H5Pset_create_intermediate_group(links, 1)
    storage = made(hdf5.H5Pcreate, c_int64.in_dll(hdf5, "H5P_CLS_DATASET_CREATE_ID_g"))
    if kind in ("gzip", "filter"):
        hdf5.H5Pset_chunk(storage, 1, one)
        number, optional = 1 if kind == "gzip" else 300, 1
        hdf5.H5Pset_filter(storage, number, optional, c_size_t(1), byref(c_uint(1)))
    elif kind == "storage":
        hdf5.H5Pset_external(storage, b"other", c_int64(0), c_int64(4))
    elif kind == "virtual":
        hdf5.H5Pset_virtual(storage, space, b"other.h5", b"x", space)
    else:
        hdf5.H5Lcreate_external(b"other.h5", b"x", file, b"data/fc/1", links, default)
    floats = c_int64.in_dll(hdf5, "H5T_NATIVE_FLOAT_g")
    hdf5.H5Dclose(made(hdf5.H5Dcreate2, file, b"data/fc/0", floats, space, links, storage, default))
    hdf5.H5Fclose(file)
    return path


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        ("filter", "`data/fc/0` needs a filter"),
        ("storage", "`data/fc/0` has its values in another file"),
        ("virtual", "`data/fc/0` has its values in another file"),
        ("link", "`data/fc/1` is a link to another file"),
    ],
)
def test_hdf5_weights_reach_for_nothing_else(kind, reason, hdf5, tool, tmp_path):
    tool("inspect", write_hdf5_weights(hdf5, tmp_path / "gzip.caffemodel.h5", "gzip"))
    path = write_hdf5_weights(hdf5, tmp_path / "odd.caffemodel.h5", kind)
    assert reason in tool("inspect", path, status=1).stderr
