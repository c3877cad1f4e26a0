"""CuPy, PyTorch and JAX arrays. Each library's tests skip unless it is installed and has a GPU."""

import os
from types import SimpleNamespace

import numpy as np
import pytest
import tileinv

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
N = 300
RANDOM = np.random.default_rng(2)
A = RANDOM.standard_normal((N, N)) + 40 * np.eye(N)[::-1]
B = RANDOM.standard_normal((N, 3))
C = A @ A.T
C = (C + C.T) / 2


def load(name):
    module = pytest.importorskip(name.removesuffix("-cpu"))
    if name == "cupy" and module.cuda.is_available():
        return SimpleNamespace(name=name, put=module.array, get=lambda array: array.get())
    if name == "torch-cpu" or name == "torch" and module.cuda.is_available():
        device = "cpu" if name == "torch-cpu" else "cuda"
        return SimpleNamespace(
            name=name,
            put=lambda array: module.from_numpy(array.copy("K")).to(device),
            get=lambda array: array.cpu().numpy(),
        )
    if name == "jax" and module.default_backend() == "gpu":
        module.config.update("jax_enable_x64", True)
        return SimpleNamespace(name=name, put=module.numpy.array, get=np.asarray)
    pytest.skip("no GPU")


@pytest.fixture(params=["cupy", "torch", "torch-cpu", "jax"])
def library(request):
    return load(request.param)


@pytest.fixture(params=["cupy", "torch", "torch-cpu"])
def mutable(request):
    return load(request.param)


def close(library, found, expected):
    like = library.put(A)
    assert type(found) is type(like) and found.device == like.device
    values = library.get(found)
    assert values.dtype == expected.dtype and values.shape == expected.shape
    tolerance = 1e4 * np.finfo(expected.dtype).eps
    np.testing.assert_allclose(values, expected, atol=tolerance * np.abs(expected).max(initial=0))


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128", "int32"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_each_question_comes_back_in_kind(library, dtype, order):
    turn = 1 + 2j if "complex" in dtype else 1
    a, b, c = (np.array(matrix, dtype, order=order) for matrix in (A * turn, 9 * B, C))
    on_gpu = library.put(a)
    inverse, report = tileinv.inv(on_gpu, return_report=True)
    close(library, inverse, np.linalg.inv(a))
    assert report.bytes_to_gpu == report.bytes_from_gpu == 0 and not report.notices
    close(library, tileinv.inv_diagonal(on_gpu), np.linalg.inv(a).diagonal())
    close(library, tileinv.inv(on_gpu, rows=[7, 2]), np.linalg.inv(a)[[7, 2]])
    close(library, tileinv.solve(on_gpu, library.put(b)), np.linalg.solve(a, b))
    close(library, tileinv.solve(a, library.put(b)[:, 1]), np.linalg.solve(a, b[:, 1]))
    close(library, tileinv.cholesky(library.put(c)), np.linalg.cholesky(c))
    close(library, tileinv.slogdet(on_gpu).logabsdet, np.asarray(np.linalg.slogdet(a)[1]))
    close(library, tileinv.factor(on_gpu).solve(b), np.linalg.solve(a, b))
    close(library, tileinv.factor(library.put(c)).inv(), np.linalg.inv(c))
    np.testing.assert_array_equal(library.get(on_gpu), a)


def test_views_stacks_and_empty_arrays(library):
    wide = library.put(np.repeat(A, 2, axis=1))
    close(library, tileinv.inv(wide[:, ::2]), np.linalg.inv(A))
    close(library, tileinv.inv(library.put(A)[1:, :-1].T), np.linalg.inv(A[1:, :-1].T))
    close(library, tileinv.matmul(library.put(A), library.put(B)), A @ B)
    close(library, tileinv.inv(library.put(A[:1, :1])), 1 / A[:1, :1])
    stack = A.reshape(-1, 4, 5, 5)[:6] + 9 * np.eye(5)
    close(library, tileinv.inv(library.put(stack)), np.linalg.inv(stack))
    close(library, tileinv.solve(library.put(stack), library.put(B[:5, 0])), np.linalg.solve(stack, B[:5, 0]))
    close(library, tileinv.inv(library.put(np.zeros((0, 0)))), np.zeros((0, 0)))


def test_results_go_where_they_are_asked_to(mutable):
    a = mutable.put(A)
    assert tileinv.inv(a, overwrite_a=True) is a
    close(mutable, a, np.linalg.inv(A))
    for out in mutable.put(0 * A), mutable.put(np.zeros((N, 2 * N)))[:, ::2]:
        assert tileinv.inv(A, out=out) is out
        close(mutable, out, np.linalg.inv(A))
    a = mutable.put(A)
    close(mutable, tileinv.inv(a, out=a.T), np.linalg.inv(A))
    b = mutable.put(B)
    close(mutable, tileinv.solve(mutable.put(A), b, out=b), np.linalg.solve(A, B))
    tileinv.inv(mutable.put(A), out="x.npy")
    np.testing.assert_allclose(np.load("x.npy"), np.linalg.inv(A), atol=1e-13)


def test_a_refusal_leaves_the_array(library):
    singular = A.copy()
    singular[5] = singular[9]
    a = library.put(singular)
    with pytest.raises(np.linalg.LinAlgError):
        tileinv.inv(a, overwrite_a=True)
    np.testing.assert_array_equal(library.get(a), singular)


def test_work_on_the_callers_stream_ends_first():
    library, torch = load("torch"), pytest.importorskip("torch")
    source = library.put(A)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        a = torch.zeros_like(source)
        torch.cuda._sleep(10**9)
        inverse = tileinv.inv(a.copy_(source))
    close(library, inverse, np.linalg.inv(A))


def test_what_pytorch_has_left_undone():
    library = load("torch-cpu")
    close(library, tileinv.inv(library.put(A * 1j).conj()), np.linalg.inv(A * -1j))
    with pytest.raises(tileinv.InputError, match="gradient"):
        tileinv.inv(library.put(A).requires_grad_())


def test_only_a_factorisation_holds_memory_between_calls():
    load("cupy")
    free = pytest.importorskip("cupy").cuda.runtime.memGetInfo
    a = tileinv.generate(6000, "economy")
    tileinv.factor(a, gpus=1).solve(a[0])
    before = free()[0]
    factors = tileinv.factor(a, gpus=1)
    assert before - free()[0] > 0.9 * a.nbytes
    del factors
    tileinv.inv(a, gpus=1)
    assert before - free()[0] < 0.25 * a.nbytes
