"""Time `ackrec class`, and take its peak memory.

python -m experiments.class_timing OULAD --as-of 2014-11-26 [--course FFF-2014J]
"""

import resource
import subprocess
import sys
import tempfile
import time


def main() -> None:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "ackrec", "class", "--out", out, *sys.argv[1:]]
        started = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - started
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_seconds, gigabytes = used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e9
    print(f"{seconds:.1f} s, {cpu_seconds:.1f} s of CPU, {gigabytes:.2f} GB")


if __name__ == "__main__":
    main()
