"""Compiles one model for one peer, then answers pickled requests. It runs in the peers' own Python.

Usage: serve.py PROGRAM MODEL DATA_FILE EMPTY_FOLDER CACHE_FOLDER
"""

import os
import pickle
import sys
from pathlib import Path

# Libraries read these as they are imported.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
os.environ.update(JAX_ENABLE_X64="1", JAX_PLATFORMS="cpu", JAX_CPU_ENABLE_ASYNC_DISPATCH="0")
os.environ.setdefault(
    "XLA_FLAGS",
    "--xla_cpu_multi_thread_eigen=false --xla_cpu_prefer_vector_width=512"
    " --xla_cpu_experimental_ynn_fusion_type=",  # plain loops are quicker on these models than YNNPACK
)


def main(program: str, model: str, *paths: str) -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what libraries print goes to the log

    from programs import PROGRAMS, Job

    answer, reply = PROGRAMS[program](Job(model, *map(Path, paths)))
    while True:
        pickle.dump(reply, replies)
        replies.flush()
        reply = answer(**pickle.load(sys.stdin.buffer))


if __name__ == "__main__":
    main(*sys.argv[1:])
