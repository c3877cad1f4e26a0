"""A thousand seeded kills, failed and short calls and flipped bits end in a right answer or a clear error."""

import os
import random

import h5py
import numpy as np
import pytest
from command import counts, definite, flip, hollow, run, save, succeed, uniform, with_fault

N = 120
TRIALS = 40
KINDS = {
    "pwrite": ["kill", "torn", "full", "fail", "short", "flip"],
    "pread": ["kill", "fail", "short", "flip"],
    "sync_file_range": ["kill", "quota"],
    "stat": [],
}
SPILL = "--host-memory 130K --cpus 2 --tile-width 10"
CHECKPOINT = "--checkpoint --tile-width 10"
# A word of the command, with .h5, is made by this function.
INPUTS = {
    "general": lambda: save(uniform(N), "general.h5"),
    "definite": lambda: save(definite(N), "definite.h5"),
    "fallback": lambda: save(
        definite(N) - np.diag([0] * (N - 1) + [definite(N)[-1, -1] - 1e-3]), "fallback.h5"
    ),
    "hollow": lambda: save(hollow(N), "hollow.h5"),
    "averaged": lambda: save(hollow(N, N // 2), "averaged.h5"),
    "b": lambda: save(uniform(N, 25, seed=1), "b.h5"),
    "kept": lambda: succeed("factor", INPUTS["general"](), "kept.h5"),
    "inverse": lambda: save(np.linalg.inv(uniform(N)), "inverse.h5"),
    "stack": lambda: save(
        uniform(50 * 20, 20).reshape(50, 20, 20), "stack.h5", attrs={"axis_order": "row-major"}
    ),
    "vectors": lambda: save(uniform(50, 20), "vectors.h5"),
    "turned": lambda: save(uniform(N), "turned.h5", attrs={"axis_order": "column-major"}),
}
# These meet their faults on the store and the partial output.
WRITING = [
    *(f"invert {a}.h5 x.h5 {SPILL}" for a in ("general", "definite", "hollow")),
    *(f"invert {a}.h5 x.h5 {CHECKPOINT}" for a in ("general", "fallback", "averaged")),
    f"invert definite.h5 x.h5 --diagonal {CHECKPOINT}",
    f"invert general.h5 x.h5 --only-rows 5:30 {SPILL}",
    f"invert kept.h5 x.h5 {CHECKPOINT}",
    "invert stack.h5 x.h5",
    f"solve general.h5 b.h5 x.h5 {SPILL}",
    f"solve definite.h5 b.h5 x.h5 {CHECKPOINT}",
    "solve stack.h5 vectors.h5 x.h5",
    f"multiply general.h5 b.h5 x.h5 {CHECKPOINT}",
    f"factor general.h5 x.h5 {SPILL}",
    f"factor definite.h5 x.h5 {CHECKPOINT}",
    f"cholesky definite.h5 x.h5 {SPILL}",
    f"logdet general.h5 {SPILL}",
    "generate x.h5 --size 120",
]
# These meet them on an input. A bit that is misread there is another matrix, so none is flipped.
READING = {
    "solve kept.h5 b.h5 x.h5": "kept.h5",
    "logdet kept.h5": "kept.h5",
    "solve turned.h5 b.h5 x.h5": "turned.h5",
    "multiply general.h5 b.h5 x.h5": "b.h5",
    "verify general.h5 inverse.h5": "inverse.h5",
    "invert stack.h5 x.h5 --compress": "stack.h5",
}
assert TRIALS * (len(WRITING) + len(READING)) == 1000


def values_in(path):
    with h5py.File(path) as file:
        return next(item for item in file.values() if isinstance(item, h5py.Dataset))[...].tobytes()


def answer(done):
    return values_in("x.h5") if "x.h5" in done.args else done.stdout


def leftovers():
    return sorted(name for name in os.listdir() if "tileinv" in name)


@pytest.mark.parametrize("command", [*WRITING, *READING])
def test_seeded_faults(command):
    arguments = *command.split(), "--gpus", 0
    for name in {word.removesuffix(".h5") for word in command.split() if word.endswith(".h5")} & set(INPUTS):
        INPUTS[name]()
    where = {"FAULT_FILE": READING[command]} if command in READING else {}
    clean = with_fault("", *arguments, **where)
    assert clean.returncode == 0, clean.stderr
    exact, calls = answer(clean), counts()
    faults = [
        (kind, call)
        for call in calls
        for kind in KINDS.get(call, ["kill", "fail"])
        if calls[call] > 0 and not (where and kind == "flip")
    ]
    choose = random.Random(command)
    for kind, call in (faults * TRIALS)[:TRIALS]:
        if os.path.exists("x.h5"):
            os.remove("x.h5")
        fault = f"{kind} {call} {choose.randrange(calls[call])} {choose.randrange(10**6)}"
        done = with_fault(fault, *arguments, **where)
        assert done.returncode in (0, 4, -9), (fault, done.stderr)
        assert os.path.exists("x.h5") == (done.returncode == 0 and "x.h5" in arguments), fault
        assert done.returncode != 4 or "tileinv: error: could not" in done.stderr or "damaged" in done.stderr
        if "finished result is in" in done.stderr:
            assert values_in("x.h5.tileinv-result") == exact, fault
            os.remove("x.h5.tileinv-result")
        saved = [name for name in leftovers() if os.path.getsize(name)]
        if saved and choose.random() < 0.5:
            path = choose.choice(saved)
            flip(path, choose.randrange(os.path.getsize(path)), choose.randrange(8))
        if done.returncode != 0 and leftovers():
            done = run(*arguments)
            assert done.returncode == 0, (fault, done.stderr)
        assert not leftovers(), fault
        assert done.returncode != 0 or answer(done) == exact, fault
