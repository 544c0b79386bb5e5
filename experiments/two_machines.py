"""Train a recommender and a tracer under torchrun across two network namespaces.

    sudo python -m experiments.two_machines DATA [--set KEY=VALUE]...

Each namespace has its own address and its own copy of the data, and a veth pair is their only
link. Each model must give exactly what two processes on one machine give. Needs Linux's `ip`.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import ackrec

TORCHRUN = [sys.executable, "-m", "torch.distributed.run"]
ADDRESSES, LINK = ("192.0.2.1", "192.0.2.2"), "link0"
OUTPUTS = {
    "train": lambda file, data: ackrec.Recommender.load(file).recommend(),
    "kt train": lambda file, data: ackrec.Tracer.load(file).predict(data),
}


def ip(line: str) -> None:
    subprocess.run(["ip", *line.split()], check=True)


@contextmanager
def machines() -> Iterator[list[str]]:
    """The names of two new namespaces, which reach only each other."""
    names = [f"ackrec-{os.getpid()}-{node}" for node in range(2)]
    with ExitStack() as stack:
        for name in names:
            ip(f"netns add {name}")
            stack.callback(ip, f"netns delete {name}")
        ip(f"link add {LINK} netns {names[0]} type veth peer {LINK} netns {names[1]}")
        for name, address in zip(names, ADDRESSES, strict=True):
            ip(f"-n {name} address add {address}/24 dev {LINK}")
            ip(f"-n {name} link set {LINK} up")
            ip(f"-n {name} link set lo up")
        yield names


def train_on_both(names: list[str], folders: list[Path], command: list[str]) -> None:
    launch = [*TORCHRUN, "--nnodes=2", f"--master-addr={ADDRESSES[0]}", "--master-port=29500"]
    nodes = [
        subprocess.Popen(
            ["ip", "netns", "exec", name, *launch, f"--node-rank={node}", *command],
            cwd=folders[node],
            env=os.environ | {"GLOO_SOCKET_IFNAME": LINK},
        )
        for node, name in enumerate(names)
    ]
    if [node.wait() for node in nodes] != [0, 0]:
        sys.exit("A node failed.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--set", action="append", default=[])
    given = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # the number of threads can move a result

    with tempfile.TemporaryDirectory() as scratch, machines() as names:
        folders = first, second, alone = [Path(scratch, name) for name in (*names, "alone")]
        for folder in folders:
            shutil.copytree(given.data, folder / "data")
        for words, output in OUTPUTS.items():
            file = f"{words.split()[0]}.ackrec"
            command = ["-m", "ackrec", *words.split(), "data", "--out", file]
            command += [f"--set={setting}" for setting in given.set]
            train_on_both(names, [first, second], command)
            local = ["--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
            subprocess.run([*TORCHRUN, *local, *command], cwd=alone, check=True)
            across, beside = (output(folder / file, given.data) for folder in (first, alone))
            if not across.equals(beside) or (second / file).exists():
                sys.exit(f"{words}: the outputs differ, or the second node wrote a model.")
            print(f"{words}: all {len(across):,} rows equal those from one machine")


if __name__ == "__main__":
    main()
