"""Time and peak memory of the readers, on made-up files.

    python benchmarks/read_gwas.py FOLDER [CASE ...]

The files are written to FOLDER once (about 1.3 GB). Each case runs in a new process. Its
time is the CPU time of the call alone, and its memory is the whole process's peak.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from xopen import xopen

GWAS_ROWS = 10_000_000
EXPOSURE_FILES = 200
CASES = {
    "gzip": "subprocess.run(['gzip', '-dc', 'gwas.tsv.gz'], stdout=subprocess.DEVNULL, check=True)",
    "by_rsid": "read_gwas('gwas.tsv.gz', variants=[f'rs{n}' for n in range(1, 10**7, 20_000)])",
    "by_position": "read_gwas('gwas.tsv.gz', variants=[f'1:{n * 20}' for n in range(1, 10**7, 20_000)])",
    "small": "read('table_150x50.csv')",
    "long": "read('table_100000x50.csv')",
    "wide": "read('table_500x100000.csv')",
    "ld": "read_correlation('ld.csv')",
    "harmonise": "harmonise(sorted(glob.glob('trait*.tsv.gz')), 'outcome.tsv.gz', cores=1)",
}
MEASURE = """
import glob, os, subprocess, warnings
from mrbma import harmonise, read, read_correlation, read_gwas
warnings.simplefilter('ignore')
before = sum(os.times()[:4])
{call}
peak = next(line for line in open('/proc/self/status') if line.startswith('VmHWM')).split()[1]
print(f'{{sum(os.times()[:4]) - before:7.2f}} s {{int(peak) / 1000:7.0f}} MB')
"""


def write_gwas(path, rows, rng):
    from scipy.special import ndtr

    with xopen(path, "wb", compresslevel=3, format="gz") as file:
        for start in range(0, rows, 500_000):
            number = np.arange(start, min(rows, start + 500_000)) + 1
            z = rng.normal(size=len(number)) * np.where(number % 100 == 0, 4, 1)
            se = rng.uniform(0.005, 0.02, len(number)).round(5)
            columns = {
                "chromosome": np.ones_like(number),
                "base_pair_location": number * 20 * (GWAS_ROWS // rows),
                "effect_allele": np.array(["A", "C"])[number % 2],
                "other_allele": np.array(["G", "T"])[number % 2],
                "beta": (z * se).round(6),
                "standard_error": se,
                "effect_allele_frequency": (0.05 + number % 900 / 1000).round(4),
                "p_value": (2 * ndtr(-np.abs(z))).astype(np.float32),
                "rsid": np.char.add("rs", number.astype(str)),
            }
            options = pyarrow.csv.WriteOptions(
                include_header=start == 0, delimiter="\t", quoting_style="none"
            )
            pyarrow.csv.write_csv(pa.table(columns), file, options)


def write_table(path, variants, exposures, rng):
    pool = np.array([f"{value:.6f}" for value in rng.normal(0, 0.03, 100_000)], dtype=object)
    with path.open("w") as file:
        print("variant,beta_outcome,se_outcome", *(f"x{n}" for n in range(exposures)), sep=",", file=file)
        for row in range(variants):
            outcome, *cells = rng.choice(pool, exposures + 1)
            print(f"rs{row},{outcome},0.01,{','.join(cells)}", file=file)


def write_files(folder):
    rng = np.random.default_rng(1)
    write_gwas(folder / "gwas.tsv.gz", GWAS_ROWS, rng)
    for name in (*(f"trait{n}" for n in range(EXPOSURE_FILES)), "outcome"):
        write_gwas(folder / f"{name}.tsv.gz", 50_000, rng)
    for variants, exposures in ((150, 50), (100_000, 50), (500, 100_000)):
        write_table(folder / f"table_{variants}x{exposures}.csv", variants, exposures, rng)
    pd.DataFrame(np.corrcoef(rng.normal(size=(2000, 3000))).round(5)).to_csv(folder / "ld.csv")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "ld.csv").exists():
        write_files(folder)
    for case in sys.argv[2:] or CASES:
        print(f"{case:12}", end="", flush=True)
        subprocess.run([sys.executable, "-c", MEASURE.format(call=CASES[case])], cwd=folder, check=True)
