"""Write the files in ../resources/arrays with NumPy and safetensors themselves.

Each holds 0, 1, ..., 23 shaped [4, 2, 3]; the boolean ones hold whether those are odd.
"""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

FOLDER = Path(__file__).parent.parent / "resources" / "arrays"
VALUES = np.arange(24).reshape(4, 2, 3)


def write(name: str, array: np.ndarray, version: tuple[int, int] = (1, 0)) -> None:
    with (FOLDER / f"{name}.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version)


def main() -> None:
    for code in ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]:
        write(f"good-{code}", VALUES.astype("<" + code))
    for code in ["i2", "u8", "f2", "f8"]:
        write(f"good-{code}-big-fortran", np.asfortranarray(VALUES.astype(">" + code)))
    write("good-version-2", VALUES.astype("f4"), (2, 0))
    write("good-version-3", VALUES.astype("f4"), (3, 0))
    write("good-flat-fortran", np.asfortranarray(VALUES.reshape(4, 6).astype("f4")))
    write("bool", VALUES % 2 == 1)
    write("scalar", np.array(7))
    write("bad-complex", VALUES.astype("c8"))
    write("bad-text", VALUES.astype("U2"))
    write("bad-dates", VALUES.astype("M8[s]"))
    write("bad-records", np.zeros(4, dtype=[("a", "f4"), ("b", "i4")]))
    types = [torch.uint8, torch.int64, torch.float16, torch.bfloat16, torch.float32, torch.float64]
    tensors = {str(kind): torch.tensor(VALUES).to(kind) for kind in types}
    save_file(tensors, FOLDER / "tensors.safetensors", {"made by": "make_arrays.py"})


if __name__ == "__main__":
    main()
