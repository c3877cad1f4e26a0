"""The array libraries whose arrays come back in kind. None is imported here."""

import sys
from typing import Any

import numpy as np

from ._errors import InputError

Shape = tuple[int, ...]
# DLPack's numbers.
GPU_DEVICE_TYPES = 2, 13
LEGACY_DEFAULT_STREAM = 1


def is_on_gpu(value: Any) -> bool:
    return hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] in GPU_DEVICE_TYPES


class Library:
    """One that follows the array API standard, as JAX does, on the device of `array`."""

    is_mutable = False

    def __init__(self, array: Any) -> None:
        self.device = array.device
        self.is_on_gpu = is_on_gpu(array)
        self._names = self._namespace(array)

    def _namespace(self, array: Any) -> Any:
        if not hasattr(array, "__array_namespace__"):
            raise InputError(
                f"a {type(array).__name__} on a GPU must first become a CuPy, PyTorch or JAX array"
            )
        return array.__array_namespace__()

    def plain(self, array: Any) -> Any:
        """The same values, with nothing left to apply to them."""
        return array

    def is_plain(self, array: Any) -> bool:
        return True

    def dtype_of(self, array: Any) -> np.dtype[Any]:
        return np.dtype(np.float32 if "bfloat" in str(array.dtype) else array.dtype)

    def empty(self, shape: Shape, dtype: np.dtype[Any], order: str) -> Any:
        return self._names.empty(shape, dtype=dtype, device=self.device)

    def copy(self, array: Any, dtype: np.dtype[Any]) -> Any:
        """A contiguous one, from this library's array or NumPy's."""
        return self._names.asarray(array, dtype=dtype, device=self.device, copy=True)

    def to_numpy(self, array: Any) -> Any:
        return np.asarray(array)

    def from_numpy(self, array: Any) -> Any:
        return self.copy(array, array.dtype)

    def export(self, array: Any) -> Any:
        """A DLPack capsule, whose values are ready once the legacy default stream is."""
        return array.__dlpack__(stream=LEGACY_DEFAULT_STREAM)

    def note_written(self, array: Any) -> None:
        pass


class CuPy(Library):
    is_mutable = True

    def _namespace(self, array: Any) -> Any:
        return sys.modules["cupy"]

    def empty(self, shape: Shape, dtype: np.dtype[Any], order: str) -> Any:
        with self.device:
            return self._names.empty(shape, dtype, order)

    def copy(self, array: Any, dtype: np.dtype[Any]) -> Any:
        with self.device:
            return self._names.array(array, dtype, order="C")

    def to_numpy(self, array: Any) -> Any:
        return array.get()

    def export(self, array: Any) -> Any:
        with self.device:
            return super().export(array)


class PyTorch(Library):
    is_mutable = True

    def _namespace(self, array: Any) -> Any:
        return sys.modules["torch"]

    def plain(self, array: Any) -> Any:
        if array.requires_grad and self._names.is_grad_enabled():
            raise InputError("the tensor requires a gradient, which tileinv does not give: pass its detach()")
        if array.layout != self._names.strided:
            raise InputError("the matrix is sparse: give its to_dense()")
        array = array.detach().resolve_conj().resolve_neg()
        return array.float() if array.dtype == self._names.bfloat16 else array

    def is_plain(self, array: Any) -> bool:
        return not (array.is_conj() or array.is_neg())

    def dtype_of(self, array: Any) -> np.dtype[Any]:
        return np.dtype(str(array.dtype).removeprefix("torch."))

    def empty(self, shape: Shape, dtype: np.dtype[Any], order: str) -> Any:
        turned = order == "F" and len(shape) == 2
        array = self._names.empty(
            shape[::-1] if turned else shape, dtype=getattr(self._names, dtype.name), device=self.device
        )
        return array.T if turned else array

    def copy(self, array: Any, dtype: np.dtype[Any]) -> Any:
        return self.empty(tuple(array.shape), dtype, "C").copy_(self._names.as_tensor(array))

    def to_numpy(self, array: Any) -> Any:
        return array.cpu().numpy()

    def from_numpy(self, array: Any) -> Any:
        return self._names.from_numpy(array).to(self.device)

    def export(self, array: Any) -> Any:
        with self._names.cuda.device(self.device):
            return super().export(array)

    def note_written(self, array: Any) -> None:
        self._names.autograd.graph.increment_version(array)


def library_of(value: Any) -> Library | None:
    """None for NumPy's arrays, and all else that is taken as one."""
    if type(value) is np.ndarray:
        return None
    for module, kind, library in ("torch", "Tensor", PyTorch), ("cupy", "ndarray", CuPy):
        if isinstance(value, getattr(sys.modules.get(module), kind, ())):
            return library(value)
    return Library(value) if is_on_gpu(value) else None
