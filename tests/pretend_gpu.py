"""A stand-in for a GPU. Its tensors lie in ordinary memory, but say that they do not, and obey CUDA's rules."""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
MAY_MIX = {Tensor.copy_, Tensor.view_as, torch._has_compatible_shallow_copy_type, Tensor.data.__set__}


def on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def _tensors_in(*values):
    return [each for each in tree_leaves(values) if isinstance(each, Tensor)]


def _placed(result, gpu):
    for each in _tensors_in(result):
        each.untyped_storage().on_gpu = gpu
    return result


class PretendGpu(TorchFunctionMode):
    """Holds for the thread that enters it."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function in (Tensor.device.__get__, Tensor.is_cpu.__get__):
            device = GPU if on_gpu(args[0]) else CPU
            return device if function == Tensor.device.__get__ else device == CPU
        if function in (Tensor.to, Tensor.cpu):
            return self._move(*args, **kwargs) if function is Tensor.to else self._move(args[0], CPU)
        if function in (Tensor.numpy, Tensor.__array__) and on_gpu(args[0]):
            assert kwargs.get("force"), "a tensor on the GPU was read as a NumPy array"
            return args[0].detach().numpy().copy()
        if function is torch._C._nn._parse_to or function in MAY_MIX:
            return function(*args, **kwargs)
        if kwargs.get("device") is not None:
            gpu = torch.device(kwargs.pop("device")) != CPU
            return _placed(function(*args, **kwargs), gpu)
        operands = _tensors_in(args, kwargs)
        if function in (Tensor.__getitem__, Tensor.__setitem__) and on_gpu(args[0]):  # indices may lie anywhere
            copied = function is Tensor.__setitem__ and not _tensors_in(args[1])
            operands = _tensors_in(args[0], () if copied else args[2:])
        places = {on_gpu(each) for each in operands if each.dim() or on_gpu(each)}
        assert len(places) < 2, f"{function.__name__} mixes tensors on the CPU and on the GPU"
        result = function(*args, **kwargs)
        return _placed(result, True) if True in places else result

    def _move(self, tensor, *args, copy=False, **kwargs):
        if args and isinstance(args[0], Tensor):
            args = (GPU if on_gpu(args[0]) else CPU, args[0].dtype)
        device, dtype, _, _ = torch._C._nn._parse_to(*args, **kwargs)
        gpu = on_gpu(tensor) if device is None else device != CPU
        layout = kwargs.get("memory_format", torch.preserve_format)
        return _placed(tensor.to(dtype or tensor.dtype, copy=copy or gpu != on_gpu(tensor), memory_format=layout), gpu)
