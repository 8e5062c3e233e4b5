"""Notices every write to a tensor's memory, without reading that memory.

A lazy clone marks a storage as copy-on-write. The clone is dropped at once, so nothing is ever copied. But
PyTorch clears the mark before it hands out a pointer through which the storage can be written. That also
holds for `.data`, fused optimisers and inference mode, none of which raises a tensor's version.
"""

import itertools
import threading
import weakref
from typing import Any

import torch

# Each storage's present contents have a number that no others have ever had.
_contents: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
_unwatchable: weakref.WeakSet[Any] = weakref.WeakSet()
_fresh_numbers = itertools.count()
_lock = threading.Lock()


def lies_in_a_checkpoint(tensor: Any) -> bool:
    """Whether it privately maps a file from `torch.save` or safetensors, as their loaders leave it."""
    address = tensor.data_ptr()
    with open("/proc/self/maps", "rb") as mappings:
        for line in mappings:
            span, rights, *_, path = line.rstrip(b"\n").split(maxsplit=5)
            start, end = (int(border, 16) for border in span.split(b"-"))
            if start <= address < end and rights.endswith(b"p") and path.startswith(b"/"):
                with open(path, "rb") as file:
                    head = file.read(9)
                return head.startswith(b"PK") or head[8:] == b"{"
    return False


def is_alone(tensor: Any) -> bool:
    """Whether its storage is held only by the tensor, and by Python's object for that storage."""
    return bool(torch._C._storage_Use_Count(tensor.untyped_storage()._cdata) <= 2)


def take_out_of_checkpoint(tensor: Any) -> None:
    """A mapping cannot be marked. If no other tensor sees it, a copy in its place changes nothing."""
    if is_alone(tensor) and tensor.is_cpu and lies_in_a_checkpoint(tensor):
        with torch.inference_mode(tensor.is_inference()):
            tensor.data = tensor.detach().clone()


def mark(tensor: Any) -> bool:
    """It fails for memory that PyTorch does not own alone, such as NumPy's or that of several processes."""
    try:
        if not tensor.untyped_storage().resizable():
            take_out_of_checkpoint(tensor)
        storage = tensor.untyped_storage()
        # What `torch.load` has read is not resizable either. But an array that PyTorch has given to NumPy
        # holds the storage too, and memory that PyTorch has taken from NumPy refuses a lazy clone.
        if not (storage.resizable() or is_alone(tensor)) or (tensor.is_cpu and storage.is_shared()):
            return False
        torch._lazy_clone(tensor)
    except (OSError, RuntimeError):
        return False
    return True


def contents_of(tensor: Any) -> int | None:
    """A number that changes with every write to the tensor's storage. None if writes cannot be noticed."""
    storage = tensor.untyped_storage()
    # Under the lock, no thread finds a new mark beside an old number.
    with _lock:
        if torch._C._is_cow_tensor(tensor) and (number := _contents.get(storage)) is not None:
            return number
        if storage in _unwatchable or not mark(tensor):
            _unwatchable.add(storage)
            return None
        number = _contents[tensor.untyped_storage()] = next(_fresh_numbers)
        return number
