"""The yardstick for `benchmarks.native`: a saturating writer and reader whose loops are C.

It opens them as the participant does, on the same library, profile and QoS, and then leaves Python.
It takes the participant's arguments, and the subscriber prints its messages a second.
"""

import ctypes
import os
import subprocess
import sys
import time

from participant.__main__ import DOMAINS
from participant.plan import RunPlan

SOURCE = """
#include <stdint.h>
#include <time.h>
typedef struct { int (*function)(intptr_t, intptr_t, intptr_t, intptr_t, intptr_t); intptr_t a, b, c, d, e; } Call;
static int call(Call *it) { return it->function(it->a, it->b, it->c, it->d, it->e); }
static double now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec + t.tv_nsec / 1e9; }
long repeat(Call *wait, Call *work, int seconds) {
    long sum = 0;
    for (double end = now() + seconds; now() < end; sum += call(work))
        if (wait) call(wait);
    return sum;
}
"""
TIMEOUT_NS = 20_000_000


def call_of(bound, *more):
    """A `functools.partial` of a library's function, as a Call."""

    def word(value):
        if isinstance(value, int):
            return value
        return (
            value.value if isinstance(value, ctypes.c_size_t) else ctypes.cast(value, ctypes.c_void_p).value
        )

    return (ctypes.c_void_p * 6)(*map(word, (bound.func, *bound.args, *more)))


def main(plan_file, side, _number, _address, profile, library):
    subprocess.run(
        ["cc", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", f"{side}.so"], input=SOURCE.encode(), check=True
    )
    repeat = ctypes.CDLL(f"./{side}.so").repeat
    with open(plan_file) as file:
        plan = RunPlan.parse(file.read())
    domain = DOMAINS[plan.vendor](library, plan.domain, os.path.abspath(profile))
    entity = (domain.writer if side == "pub" else domain.reader)("data", plan.topics[0])
    while not entity.matched():
        time.sleep(0.001)
    time.sleep(0.1)
    print('"started"', flush=True)
    if side == "pub":
        repeat(None, call_of(entity.write), plan.duration_sec)
    elif plan.vendor == "cyclone":
        taken = repeat(call_of(entity._wait, TIMEOUT_NS), call_of(entity._take), plan.duration_sec)
    else:
        taken = repeat(None, call_of(entity._take, TIMEOUT_NS), plan.duration_sec)
    print(taken / plan.duration_sec if side == "sub" else 0, flush=True)
    domain.close()
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
