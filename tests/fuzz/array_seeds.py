"""Writes the first inputs of the .npy and text fuzzers. Usage: array_seeds.py NPY_FOLDER TEXT_FOLDER"""

import sys
from pathlib import Path

npy_folder, text_folder = map(Path, sys.argv[1:])
for number, (dtype, order, shape) in enumerate(
    [
        ("<f4", False, (2, 3)),
        (">f8", True, (2, 1, 2)),
        ("|b1", False, (5,)),
        ("<f2", True, ()),
        (">i8", False, (1,)),
    ]
):
    header = repr({"descr": dtype, "fortran_order": order, "shape": shape}).encode()
    start = b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little")
    (npy_folder / str(number)).write_bytes(start + header + bytes(range(64)))
for number, text in enumerate(
    ["1 2\n3 nan\n", 'x,y\n"1",2e3,\n,,\n3,4 # last\n', "A title\n0,5;1,234\n", "% a\n1D-3\t\u22122\n#N/A\n"]
):
    (text_folder / str(number)).write_text(text, encoding="utf-8")
