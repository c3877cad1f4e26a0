"""Ranks on two hosts, each a network namespace with a name of its own, whose link is cut."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from command import ENVIRONMENT, FAULTS, MPIEXEC, PROGRAM, assert_inverse, load, save, succeed, uniform

ADDRESSES = "10.77.0.1", "10.77.0.2"
A = uniform(150)
INVERT = "invert", "a.h5", "x.h5", "--checkpoint", "--tile-width", "10", "--gpus", "0"


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def wait_for(condition):
    deadline = time.monotonic() + 100
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def state_of(rank):
    """As ps shows it, or "" before it has started and after it has ended."""
    with suppress(OSError, ValueError):
        pid = int(Path(f"pid{rank}").read_text())
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0].replace("Z", "")
    return ""


class Hosts:
    def __init__(self):
        self.names = [f"tileinv-test-{os.getpid()}-{host}" for host in "ab"]

    def create(self):
        for name in self.names:
            output_of("ip", "netns", "add", name)
        first, second = self.names
        output_of("ip", "-n", first, "link", "add", "wire", "type", "veth", "peer", "wire", "netns", second)
        for name, address in zip(self.names, ADDRESSES, strict=True):
            output_of("ip", "-n", name, "address", "add", f"{address}/24", "dev", "wire")
            for device in ("lo", "wire"):
                output_of("ip", "-n", name, "link", "set", device, "up")
        # This stands for ssh.
        Path("login").write_text(
            f'#!/bin/sh\nshift\nexec ip netns exec {second} unshare --uts sh -c "hostname second; $*"\n'
        )
        os.chmod("login", 0o755)
        output_of("./login", ADDRESSES[1], "true")

    def set_link(self, state):
        output_of("ip", "-n", self.names[1], "link", "set", "wire", state)

    def launcher(self, first_rank=""):
        script = f'echo $$ >pid$PMIX_RANK; [ $PMIX_RANK != 0 ] || export _=_ {first_rank}; exec "$@"'
        settings = {"plm_rsh_agent": os.path.abspath("login"), "pml": "ob1", "btl": "tcp,self"}
        return (
            *("ip", "netns", "exec", self.names[0], MPIEXEC, "--allow-run-as-root", "--bind-to", "none"),
            *(word for setting in settings.items() for word in ("--mca", *setting)),
            *("--host", ",".join(ADDRESSES), "-n", "2", "sh", "-c", script, "sh"),
        )

    def end_processes(self):
        for name in self.names:
            with suppress(subprocess.CalledProcessError):
                for pid in output_of("ip", "netns", "pids", name).split():
                    with suppress(ProcessLookupError):
                        os.kill(int(pid), signal.SIGKILL)

    def remove(self):
        self.end_processes()
        for name in self.names:
            subprocess.run(["ip", "netns", "delete", name], capture_output=True, check=False)


@pytest.fixture
def hosts():
    if not MPIEXEC or not shutil.which("ip") or "open-mpi" not in output_of(MPIEXEC, "--version"):
        pytest.skip("it needs Open MPI and iproute2")
    hosts = Hosts()
    try:
        try:
            hosts.create()
        except subprocess.CalledProcessError as error:
            pytest.skip(f"no network namespaces here: {error.stderr}")
        yield hosts
    finally:
        hosts.remove()


def test_a_cut_link_ends_both_ranks_and_the_job_resumes(hosts):
    save(A)
    # The first rank stands still midway, until the link is cut.
    launcher = hosts.launcher(f"LD_PRELOAD='{FAULTS}' FAULT='STOP fdatasync 12'")
    with open("log", "w") as log:
        job = subprocess.Popen(
            [*launcher, PROGRAM, *INVERT], env=ENVIRONMENT | {"TILEINV_RANK_TIMEOUT": "8"}, stderr=log
        )
    wait_for(lambda: state_of(0) == "T")
    hosts.set_link("down")
    os.kill(int(Path("pid0").read_text()), signal.SIGCONT)
    wait_for(lambda: not state_of(0) and not state_of(1))
    wait_for(lambda: "another rank has been silent" in Path("log").read_text())
    hosts.end_processes()  # mpirun may still wait for the other host's daemon
    assert job.wait() != 0
    assert not os.path.exists("x.h5")

    hosts.set_link("up")
    report = succeed(*INVERT, launcher=hosts.launcher())
    assert report["ranks"] == 2 and report["network_bytes"] > 0
    assert report["resumed_fraction"] > 0
    assert_inverse(A, load())
