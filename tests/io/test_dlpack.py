"""DLPack, against NumPy and against a producer written here from the specification."""

import ctypes
import threading
import weakref

import numpy as np
import pytest

import rushlight as torch
from support import NUMPY_DTYPES

CPU, CUDA, VULKAN = 1, 2, 7
READ_ONLY, IS_COPIED = 1, 2
VERSIONED = b"dltensor_versioned"

Deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class Managed(ctypes.Structure):
    """DLManagedTensorVersioned, with the structs within it written out."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager_ctx", ctypes.c_void_p),
        ("deleter", Deleter),
        ("flags", ctypes.c_uint64),
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


def python_api(name, result, *parameters):
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


# A capsule does not copy its name.
OTHER_NAME = b"other"
new_capsule = python_api(
    "PyCapsule_New", ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)
capsule_name = python_api("PyCapsule_GetName", ctypes.c_char_p, ctypes.py_object)
rename_capsule = python_api("PyCapsule_SetName", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)
capsule_pointer = python_api(
    "PyCapsule_GetPointer", ctypes.POINTER(Managed), ctypes.py_object, ctypes.c_char_p
)


def integers(*values):
    return (ctypes.c_int64 * len(values))(*values)


class Offer:
    """A capsule of the int32 matrix [[0, 1], [2, 3]], but for the fields given."""

    def __init__(self, **changes):
        self.memory = np.arange(5, dtype=np.int32)
        self.deletions = []
        deleter = Deleter(self.deletions.append)
        self.managed = Managed(1, 0, None, deleter, 0, self.memory.ctypes.data, CPU, 0, 2, 0, 32, 1)
        for name, value in {"shape": integers(2, 2), **changes}.items():
            setattr(self.managed, name, value)
        self.capsule = new_capsule(ctypes.addressof(self.managed), VERSIONED, None)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_numpy_shares_memory_both_ways(dtype):
    array = np.arange(12).astype(dtype).reshape(3, 4)[1:, ::2].T
    x = torch.from_dlpack(array)
    assert (x.dtype, x.tolist()) == (getattr(torch, dtype), array.tolist())
    back = np.from_dlpack(x)
    assert (back.dtype, back.strides) == (array.dtype, array.strides)
    assert back.ctypes.data == x.data_ptr() == array.ctypes.data


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3)])
def test_empty_and_0d_shapes_survive(shape):
    assert torch.from_dlpack(np.zeros(shape)).shape == shape
    assert np.from_dlpack(torch.zeros(shape)).shape == shape


def test_an_export_has_the_fields_of_the_specification():
    x = torch.zeros(3, 2, dtype=torch.bfloat16)[1:].T
    capsule = x.__dlpack__(max_version=(1, 9))
    found = capsule_pointer(capsule, VERSIONED).contents
    assert (found.major, found.flags, found.code, found.bits, found.lanes) == (1, 0, 4, 16, 1)
    assert (found.device_type, found.device_id) == x.__dlpack_device__() == (CPU, 0)
    assert found.data + found.byte_offset == x.data_ptr()
    x.resize_(1)
    assert (found.ndim, found.shape[:2], found.strides[:2]) == (2, [2, 2], [1, 2])


@pytest.mark.parametrize(
    ("version", "name"), [(None, b"dltensor"), ((0, 8), b"dltensor"), ((2, 0), VERSIONED)]
)
def test_a_capsule_of_either_version_is_consumed_once(version, name):
    x = torch.ones(2)
    capsule = x.__dlpack__(max_version=version)
    assert capsule_name(capsule) == name
    assert torch.utils.dlpack.from_dlpack(capsule).data_ptr() == x.data_ptr()
    assert capsule_name(capsule) == b"used_" + name
    with pytest.raises(RuntimeError, match="not been used"):
        torch.from_dlpack(capsule)


@pytest.mark.parametrize(
    "export", [torch.utils.dlpack.to_dlpack, np.from_dlpack, torch.from_dlpack]
)
def test_an_export_keeps_the_memory_alive_and_no_longer(export):
    array = np.ones(3)
    reference = weakref.ref(array)
    exported = export(torch.from_numpy(array))
    del array
    assert reference() is not None
    del exported
    assert reference() is None


def test_the_deleter_may_run_on_a_thread_without_the_lock():
    array = np.ones(3)
    reference = weakref.ref(array)
    capsule = torch.from_numpy(array).__dlpack__(max_version=(1, 0))
    del array
    managed = capsule_pointer(capsule, VERSIONED)
    rename_capsule(capsule, None)
    # ctypes gives up the lock around a call of a C function.
    thread = threading.Thread(target=managed.contents.deleter, args=(managed,))
    thread.start()
    thread.join()
    assert reference() is None


def test_a_producers_deleter_runs_once_when_the_last_view_goes():
    offer = Offer()
    view = torch.from_dlpack(offer.capsule)[1]
    assert offer.deletions == []
    del view
    assert offer.deletions == [ctypes.addressof(offer.managed)]


@pytest.mark.parametrize(
    ("changes", "values"),
    [
        ({"deleter": Deleter()}, [[0, 1], [2, 3]]),
        ({"minor": 99, "byte_offset": 4}, [[1, 2], [3, 4]]),
        ({"strides": integers(0, 2)}, [[0, 2], [0, 2]]),
        ({"shape": integers(1, 2), "strides": integers(-5, 1)}, [[0, 1]]),
        ({"shape": integers(2, 0), "data": None}, [[], []]),
        ({"device_type": 11}, [[0, 1], [2, 3]]),
        ({"ndim": 0, "shape": None}, 0),
    ],
)
def test_all_that_the_specification_allows_is_read(changes, values):
    offer = Offer(**changes)
    found = torch.from_dlpack(offer.capsule).tolist()
    assert found == values


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"major": 2}, "DLPack 2.0"),
        ({"lanes": 4}, "4 lanes"),
        ({"code": 3}, "type code 3"),
        ({"bits": 4}, "4 bits"),
        ({"device_type": 8}, "device type 8"),
        ({"device_type": VULKAN}, "Vulkan"),
        ({"strides": integers(2, -1)}, "negative"),
        ({"byte_offset": 2}, "aligned"),
        ({"byte_offset": 2**64 - 4}, "beyond all addresses"),
        ({"data": 2**64 - 8}, "beyond all addresses"),
        ({"strides": integers(2**62, 1)}, "overflows"),
        ({"device_type": CUDA, "device_id": -1}, "index of the cuda device is -1"),
        ({"device_type": CUDA, "device_id": 2**16}, "index of the cuda device is 65536"),
        ({"ndim": -1}, "-1 dimensions"),
        ({"ndim": 65}, "65 dimensions"),
        ({"shape": None}, "no shape"),
        ({"data": None}, "no data"),
        ({"shape": integers(2, -2)}, "-2"),
        ({"shape": integers(2**40, 2**40)}, str(2**40)),
        ({"device_type": CUDA, "device_id": 15}, "cuda"),
    ],
)
def test_a_refused_capsule_stays_with_its_producer(changes, message):
    offer = Offer(**changes)
    with pytest.raises((BufferError, RuntimeError), match=f"from_dlpack: .*{message}"):
        torch.from_dlpack(offer.capsule)
    assert (capsule_name(offer.capsule), offer.deletions) == (VERSIONED, [])


def test_a_refused_array_is_not_leaked():
    array = np.arange(3)[::-1]
    reference = weakref.ref(array)
    with pytest.raises(BufferError, match="negative"):
        torch.from_dlpack(array)
    del array
    assert reference() is None


def test_read_only_memory_stays_read_only():
    x = torch.from_dlpack(np.frombuffer(bytes(4), np.uint8))
    with pytest.raises(RuntimeError, match="read-only"):
        x.add_(1)
    capsule = x.__dlpack__(max_version=(1, 0))
    assert capsule_pointer(capsule, VERSIONED).contents.flags == READ_ONLY
    with pytest.raises(BufferError, match="read-only"):
        x.__dlpack__()


def test_a_lazy_view_is_refused_or_resolved_in_a_copy():
    lazy = torch.tensor([1 + 2j]).conj()
    for view, values in ((lazy, [1 - 2j]), (lazy.imag, [-2])):
        with pytest.raises(BufferError, match="resolve_"):
            np.from_dlpack(view)
        assert np.from_dlpack(view, copy=True).tolist() == values


def test_a_copy_is_made_on_request_and_flagged():
    x = torch.ones(2)
    capsule = x.__dlpack__(max_version=(1, 0), copy=True)
    assert capsule_pointer(capsule, VERSIONED).contents.flags == IS_COPIED
    for source in (capsule, x, x.numpy(), x.__dlpack__()):
        copied = torch.from_dlpack(source, copy=True)
        assert (copied.tolist(), copied.data_ptr() == x.data_ptr()) == ([1, 1], False)
    assert torch.from_dlpack(x, device="cpu", copy=False).data_ptr() == x.data_ptr()


def test_a_producer_from_before_version_1_is_understood():
    class Old:
        def __dlpack__(self, stream=None):
            return array.__dlpack__()

        def __dlpack_device__(self):
            return (CPU, 0)

    array = np.ones(2)
    assert torch.from_dlpack(Old()).data_ptr() == array.ctypes.data
    assert torch.from_dlpack(Old(), copy=True).data_ptr() != array.ctypes.data


def test_every_device_reaches_the_cpu_on_request(device):
    x = torch.arange(4, device=device)[1:]
    assert x.__dlpack_device__() == ({"cpu": CPU, "cuda": CUDA, "vulkan": VULKAN}[device], 0)
    assert np.from_dlpack(x, device="cpu").tolist() == [1, 2, 3]
    assert torch.from_dlpack(x, device="cpu").numpy().tolist() == [1, 2, 3]


def test_data_reaches_every_device_on_request(device):
    for source in (np.arange(3), torch.arange(3, device=device)):
        x = torch.from_dlpack(source, device=device, copy=True)
        assert (x.device.type, x.tolist()) == (device, [0, 1, 2])


def test_a_copy_stays_on_its_device(device):
    x = torch.arange(3, device=device)
    copied = torch.from_dlpack(x, copy=True)
    x.zero_()
    assert (copied.device, copied.tolist()) == (x.device, [0, 1, 2])


def test_memory_is_shared_wherever_it_has_plain_addresses(device):
    x = torch.ones(2, device=device)
    if device == "vulkan":
        with pytest.raises(BufferError, match="cannot be shared"):
            torch.from_dlpack(x)
        assert np.from_dlpack(x, copy=True).tolist() == [1, 1]
    else:
        assert torch.from_dlpack(x, device=device, copy=False).data_ptr() == x.data_ptr()


def test_no_move_is_made_against_copy_false(device):
    other = "meta" if device == "cpu" else "cpu"
    with pytest.raises(BufferError):
        torch.from_dlpack(torch.ones(2, device=device), device=other, copy=False)


def test_a_stream_without_meaning_is_refused(device):
    with pytest.raises(ValueError, match="stream"):
        torch.ones(2, device=device).__dlpack__(stream=0)


@pytest.mark.parametrize("requested", [(3, 0), (13, 0), (8, 0), (CUDA, 15), (CUDA, -1)])
def test_an_export_is_on_the_requested_memory_or_refused(requested):
    with pytest.raises(BufferError):
        torch.ones(1).__dlpack__(max_version=(1, 0), dl_device=requested)


@pytest.mark.parametrize("place", [(CPU, 0), (CUDA, -1), (CUDA, 2**70), (CUDA, None), (CPU,), None])
@pytest.mark.parametrize("answer", [None, 2**40, new_capsule(8, OTHER_NAME, None)])
def test_a_producer_may_answer_anything(place, answer):
    class Producer:
        def __dlpack_device__(self):
            return place

        def __dlpack__(self, **request):
            return answer

    with pytest.raises((RuntimeError, TypeError, ValueError)):
        torch.from_dlpack(Producer())
