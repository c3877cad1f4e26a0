"""Nothing of the user's is lost, and nothing half written is taken for whole."""

import json
import os
import signal
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from command import ENVIRONMENT, FAULTS, PROGRAM, assert_inverse, load, refuse, run, save, succeed, uniform

A = uniform(120)
INVERT = "invert", "a.h5", "x.h5"


def while_stopped(fault, meanwhile, *arguments):
    """Calls `meanwhile` while the command stands still at a call on its output."""
    environment = ENVIRONMENT | {"LD_PRELOAD": FAULTS, "FAULT": f"STOP {fault}"}
    with subprocess.Popen(
        [PROGRAM, *map(str, arguments)], env=environment, stderr=subprocess.PIPE, text=True
    ) as job:
        assert os.WIFSTOPPED(os.waitpid(job.pid, os.WUNTRACED)[1])
        meanwhile()
        job.send_signal(signal.SIGCONT)
        message = job.communicate()[1]
    return job.returncode, message


@pytest.mark.parametrize(("written", "named"), [(np.s_[:60], "row 60"), (np.s_[:, 30:], "column 0")])
@pytest.mark.parametrize("virtual", [False, True])
def test_unwritten_lines_are_not_zeros_unless_asked(written, named, virtual):
    save(A)
    with h5py.File("half.h5", "w") as file:
        half = file.create_dataset("A", A.shape, "f8", chunks=(30, 30))
        half[written] = 1
        layout = h5py.VirtualLayout(A.shape, "f8")
        layout[:] = h5py.VirtualSource(half)
    with h5py.File("view.h5", "w") as file:
        file.create_virtual_dataset("A", layout)
    b = "view.h5" if virtual else "half.h5"
    for job in (
        ("solve", "a.h5", b),
        ("multiply", b, "a.h5"),
        ("invert", b, "--shift", 1, "--triangle", "upper"),
    ):
        refuse(2, f"{named} .*never written.*--unwritten-zeros", *job, "x.h5")
    succeed("multiply", b, "a.h5", "x.h5", "--unwritten-zeros")
    np.testing.assert_allclose(load(), load("half.h5") @ A, atol=1e-12)


def test_gaps_in_a_band_are_zeros():
    with h5py.File("a.h5", "w") as file:
        band = file.create_dataset("A", A.shape, "f8", chunks=(30, 30))
        for first in range(0, 120, 30):
            band[first : first + 30, 90 - first : 120 - first] = A[:30, :30]
    succeed(*INVERT, "--shift", 1)
    assert_inverse(load("a.h5") + np.eye(120), load())


def test_an_input_that_is_rewritten_is_refused():
    def rewrite():
        with h5py.File("a.h5", "a", locking=False) as file:
            file["A"][0, 0] = 5

    save(A)
    status, message = while_stopped(
        "fdatasync 0", rewrite, *INVERT, "--host-memory", "130K", "--tile-width", 10
    )
    assert status == 4
    assert "changed while it was being read" in message
    assert not os.path.exists("x.h5")


def test_a_report_replaces_only_a_report_and_never_outlives_its_run():
    save(A)
    Path("notes.json").write_text('{\n  "n": 3,\n  "count": 1\n}')
    refuse(2, "other data", *INVERT, "--report", "notes.json")
    refuse(2, "other data", *INVERT, "--trace", "notes.json")
    for job in (("plan", "a.h5"), INVERT, (*INVERT, "--overwrite")):
        assert run(*job, "--report", "r.json", "--trace", "t.json").returncode == 0
    refuse(2, "exists", *INVERT, "--report", "r.json")
    assert json.loads(Path("r.json").read_text()).items() >= {"check_passed": False, "status": 2}.items()
    assert run(*INVERT, "--overwrite", "--report", "r.json").returncode == 0
    refuse(2, "junk", *INVERT, "--host-memory", "junk", "--report", "r.json")
    assert "junk" in json.loads(Path("r.json").read_text())["message"]
    assert run(*INVERT, "--overwrite", "--report", "r.json").returncode == 0
    run(*INVERT, "--overwrite", "--report", "r.json", env={"LD_PRELOAD": FAULTS, "FAULT": "kill pwrite 0"})
    assert json.loads(Path("r.json").read_text())["check_passed"] is False


def test_a_report_that_cannot_be_written_fails_the_run():
    save(A)
    with open("/dev/full", "w") as full:
        assert subprocess.run([PROGRAM, *INVERT, "--report", "-"], stdout=full, check=False).returncode == 4
    assert run(*INVERT, "--overwrite", "--report", "/dev/full").returncode == 4


@pytest.mark.parametrize("options", [(), ("--compress",)])
def test_overwriting_keeps_a_file_private_and_follows_no_link(options):
    save(A)
    succeed(*INVERT)
    os.chmod("x.h5", 0o600)
    Path("precious").write_text("data")
    for ending in ("metadata", "gzip"):
        os.symlink("precious", f"x.h5.tileinv-partial.{ending}")
    succeed(*INVERT, "--overwrite", *options)
    assert os.stat("x.h5").st_mode & 0o777 == 0o600
    os.link("precious", "x.h5.tileinv-partial")
    refuse(4, "another name", *INVERT, "--overwrite", *options)
    assert Path("precious").read_text() == "data"
    assert_inverse(A, load())


@pytest.mark.parametrize(
    "add",
    [
        lambda file: file.create_group("lab").attrs.create("gain", 3),
        lambda file: file.attrs.create("author", "me"),
        lambda file: file.update(alias=file["A"]),
        lambda file: file.update(alias=h5py.SoftLink("/A")),
    ],
)
def test_overwriting_drops_nothing_else(add):
    save(A)
    succeed(*INVERT)
    with h5py.File("x.h5", "a") as file:
        add(file)
    refuse(2, "other data", *INVERT, "--overwrite")


def test_a_result_survives_its_name_being_taken():
    save(A)
    status, message = while_stopped("fdatasync 0", lambda: Path("x.h5").write_text("mine"), *INVERT)
    assert status == 4
    assert "x.h5.tileinv-result" in message
    assert Path("x.h5").read_text() == "mine"
    assert_inverse(A, load("x.h5.tileinv-result"))


def test_a_result_that_cannot_be_compressed_is_written_plain():
    save(A)
    report = succeed(*INVERT, "--compress", env={"LD_PRELOAD": FAULTS, "FAULT": "fail fdatasync 0"})
    assert "not compressed" in report["notices"][0]
    assert_inverse(A, load())
    assert sorted(os.listdir()) == ["a.h5", "x.h5"]


def test_another_job_that_fails_leaves_a_checkpoint_alone():
    checkpoint = "x.h5", "--checkpoint", "--tile-width", 10
    run("invert", save(A), *checkpoint, env={"LD_PRELOAD": FAULTS, "FAULT": "kill fdatasync 22"})
    refuse(3, "singular", "invert", save(uniform(120, 100) @ uniform(100, 120), "b.h5"), *checkpoint)
    assert succeed("invert", "a.h5", *checkpoint)["resumed_fraction"] > 0.4
    assert_inverse(A, load())
