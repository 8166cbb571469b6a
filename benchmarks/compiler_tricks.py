"""What each compiler trick gains: a default fit's time with that one undone, over the time with them all.

    python benchmarks/compiler_tricks.py

Each variant is a patched copy of the package, compiled in a process of its own.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import mrbma

TIMING = """
import time, mrbma
data = mrbma.simulate(200, 60, 4, correlation=0.95, seed=1).data
def seconds(**options):
    start = time.process_time()
    mrbma.fit(data, cores=1, progress=False, **options)
    return time.process_time() - start
print(seconds(seed=0), sum(min(seconds(seed=seed) for _ in range(2)) for seed in range(6)) / 6)
"""
PASS_BY_VALUE = """
from numba.core.imputils import impl_ret_borrowed

@intrinsic
def by_reference(typing, value):
    def emit(context, builder, signature, values):
        return impl_ret_borrowed(context, builder, value, values[0])
    return value(value), emit
"""
C_LIBRARY = """
from llvmlite import ir
from numba.core import cgutils
from .jit import intrinsic

def _of_llvm(name):
    def typed(typing, value):
        def emit(context, builder, signature, values):
            kind = values[0].type
            suffix = f"v{kind.count}f64" if isinstance(kind, ir.VectorType) else "f64"
            shape = ir.FunctionType(kind, [kind])
            own = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.{suffix}")
            return builder.call(own, values)
        return value(value), emit
    return intrinsic(typed)

log, exp = _of_llvm("log"), _of_llvm("exp")
"""
# The file, the text to replace in it, and what replaces that. Empty text means the file's end.
UNDONE = {
    "none": [],
    "lanes": [("plain.py", "LANES = 8", "LANES = 1")],
    "log and exp": [("elementary.py", "", C_LIBRARY)],
    "tuples by reference": [("reference.py", "", PASS_BY_VALUE)],
}


def timed(patches):
    """Seconds to compile, and to fit."""
    with tempfile.TemporaryDirectory() as folder:
        ignore = shutil.ignore_patterns("__pycache__")
        package = shutil.copytree(Path(mrbma.__file__).parent, Path(folder, "mrbma"), ignore=ignore)
        for name, old, new in patches:
            file = package / "inference/kernels/compiler" / name
            text = file.read_text(encoding="utf-8")
            assert old in text
            file.write_text(text.replace(old, new) if old else text + new, encoding="utf-8")
        environment = os.environ | {"PYTHONPATH": folder, "NUMBA_CACHE_DIR": folder}
        printed = subprocess.check_output([sys.executable, "-c", TIMING], env=environment, text=True)
    return [float(word) for word in printed.split()]


if __name__ == "__main__":
    compiling, fitting = timed(UNDONE.pop("none"))
    print(f"With every trick: {compiling:.1f} s to compile, {fitting:.2f} s to fit")
    for trick, patches in UNDONE.items():
        own = timed(patches)
        print(
            f"Without {trick}: fits {own[1] / fitting:.2f} times as long, compiles {own[0] / compiling:.2f}",
            flush=True,
        )
