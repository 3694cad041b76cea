"""Stand-in CUDA devices. They compute on the CPU, and refuse what real ones refuse: tensors of two devices in one
operation, a CPU's random generator, and conversion to numpy.

Each storage is tagged with its device. They show where tensors are, and nothing of a GPU's arithmetic or memory.
"""

from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest import mock
from uuid import uuid4

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from neurocause import devices
from neurocause.gpus import among_workers

CPU = torch.device("cpu")
NO_KERNELS = "CUDA error: no kernel image is available for execution on the device\nCUDA kernel errors might be..."
NO_CONTEXT = "CUDA error: out of memory\nCUDA kernel errors might be..."
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}


def place_of(tensor):
    """None for what torch made from nothing inside one of its own operations, where it knows the right device."""
    return getattr(tensor.untyped_storage(), "place", CPU)


def _tensors(*values):
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += _tensors(*value)
    return found


class _Operations(TorchDispatchMode):
    """Sees every kernel, those of the backward pass too."""

    def __init__(self, gpus):
        super().__init__()
        self.gpus = gpus

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, operation.overloadpacket.__name__
        given = _tensors(*args, *kwargs.values())
        if name in ("copy_", "set_", "lift_fresh"):
            return operation(*args, **kwargs)
        if name in _INDEXING and place_of(args[0]) != CPU:  # a GPU's tensor takes indices from the CPU
            on_cpu = {id(index) for index in _tensors(args[1]) if place_of(index) == CPU}
            given = [tensor for tensor in given if id(tensor) not in on_cpu]
        places = {place_of(tensor) for tensor in given} - {None}
        if len(places) > 1:  # a number on the CPU goes with any tensor, unless it is to hold the result
            written = given[0] if name.endswith("_") else None
            places = {place_of(t) for t in given if t.dim() or t is written or place_of(t) != CPU} - {None}
        if len(places) > 1:
            raise RuntimeError(f"Expected all tensors to be on the same device, but {name} found {places}")
        place = next(iter(places), None)
        if place and place.type == "cuda":
            self.gpus.used.add(place.index)
        result = operation(*args, **kwargs)
        for tensor in _tensors(result):
            tensor.untyped_storage().place = place
        return result


class _Calls(TorchFunctionMode):
    """Sees the Python calls that name a device, or ask for one."""

    def __init__(self, gpus):
        super().__init__()
        self.gpus = gpus

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        if function == torch.Tensor.device.__get__:
            return place_of(args[0]) or CPU
        if name in ("__get__", "__set__", "untyped_storage", "_parse_to", "device"):
            return function(*args, **kwargs)
        if name in ("numpy", "__array__") and place_of(args[0]) not in (None, CPU):
            raise TypeError(f"can't convert {place_of(args[0])} device type tensor to numpy")
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._moved(args[0], args[1:] if name in ("to", "type_as") else [name], kwargs)
        target = self.gpus.reached(kwargs.pop("device")) if kwargs.get("device") is not None else None
        inherited = [place for tensor in _tensors(*args) if (place := place_of(tensor)) not in (None, CPU)]
        if kwargs.get("generator") is not None and (target not in (None, CPU) or inherited):
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        result = function(*args, **kwargs)
        if name == "__deepcopy__":
            return _tagged(result, place_of(args[0]))
        if name == "new_tensor":
            target = target or place_of(args[0])
        if target and isinstance(result, torch.Tensor):
            return self._moved(result, [target], {})
        for tensor in _tensors(result):
            if place_of(tensor) is None:
                tensor.untyped_storage().place = inherited[0] if inherited else CPU
        return result

    def _moved(self, tensor, args, kwargs):
        target, dtype = place_of(tensor), tensor.dtype
        for wish in [*args, *kwargs.values()]:
            if isinstance(wish, torch.Tensor):
                target, dtype = place_of(wish), wish.dtype
            elif isinstance(wish, torch.dtype):
                dtype = wish
            elif isinstance(wish, str | torch.device):
                target = self.gpus.reached(wish)
        moved = tensor.to(dtype, copy=target != place_of(tensor) or kwargs.get("copy", False))
        if moved is not tensor and moved.grad_fn:
            origin = place_of(tensor)
            moved.grad_fn.register_hook(lambda slopes, _: (_tagged(slopes[0].clone(), origin),))
        return _tagged(moved, target)


def _tagged(tensor, place):
    tensor.untyped_storage().place = place
    return tensor


class Gpus:
    """`broken` maps a GPU's number to the error that it gives. `used` collects those that computed."""

    def __init__(self, models, broken, serial):
        self.models, self.broken, self.serial, self.used, self.current = models, broken, serial, set(), 0

    def reached(self, device):
        if (device := torch.device(device)).type != "cuda":
            return device
        index = self.current if device.index is None else device.index
        if index in self.broken:
            raise RuntimeError(self.broken[index])
        return torch.device("cuda", index)

    @contextmanager
    def as_current(self, device):
        with mock.patch.object(self, "current", device.index):
            yield

    def as_torch_cuda(self):
        return {
            "device_count": lambda: len(self.models),
            "device": self.as_current,
            "get_device_name": self.models.__getitem__,
            "get_device_properties": lambda index: SimpleNamespace(uuid=f"{self.serial}-{index}"),
            "is_bf16_supported": lambda **_: False,
            "get_rng_state": lambda _: torch.get_rng_state(),
            "set_rng_state": lambda state, _: torch.set_rng_state(state),
        }


def forget_devices():
    devices._working_gpu.cache_clear()
    devices._workers_gpu.cache_clear()
    devices._process = devices._Process()
    among_workers.clear()


@contextmanager
def stand_in_gpus(models=("A", "A"), broken=None, serial=None):
    """Processes that give the same `serial` share their GPUs."""
    gpus = Gpus(models, dict(broken or {}), serial or uuid4().hex)
    with ExitStack() as stack:
        forget_devices()
        stack.callback(forget_devices)
        stack.enter_context(mock.patch.multiple(torch.cuda, **gpus.as_torch_cuda()))
        stack.enter_context(_Operations(gpus))
        stack.enter_context(_Calls(gpus))
        yield gpus
