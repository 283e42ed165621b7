"""Reads the machine code of the hot GPU kernels for an H100, which needs no device.

A memory-bound kernel reaches the bandwidth of a copy only if it moves 16 bytes at a time and spends few
instructions on each element. One 64-bit division or one conversion in software is enough to lose that, and
neither shows in a result. The budgets are about a fifth above what nvcc 13.0 emits.
"""

import os
import re
import subprocess
import unittest

from support import BUILD, ROOT, SIMULATED_GPU, ProgramTest, needs_simulated_gpu

TOOLS = next(ROOT.glob("build/sass/lib/*/site-packages/nvidia/*/bin"), None)
BACK_END = BUILD / "lib/libtare_cuda.so"

# Each budget is for float32, and then for either 16-bit type, of which 16 bytes hold twice as many elements.
# In the names, T is the type and N is the number of elements in 16 bytes.
PRECOMPILED = {
    "layer_norm<T, 8>": (460, 570),
    "layer_norm_gradient<T, 8>": (1270, 1340),
    "channel_moments<T, int, N>": (590, 1010),
    "softmax<T, 8, false>": (1550, 1680),
    "softmax<T, 8, true>": (1300, 1430),
    "softmax_gradient<T, 8, false>": (420, 480),
    "pool<T, unsigned char, int, N>": (250, 420),
    "pool_gradient<T, unsigned char, int, N>": (160, 210),
    "sum_pieces<T, int, N>": (200, 300),
    "write_segments<T, int, N>": (320, 490),
    "gather<Run<unsigned int, 4>, int>": (190, 190),
    "copy<Run<unsigned int, 4> >": (155, 155),
}
GENERATED = {"bias_relu": (47, 104), "batch_norm_add_relu": (72, 170), "product_sum": (600, 930)}
TYPES = {"float32": "float", "bfloat16": "BFloat16", "float16": "Float16"}


def cuobjdump(*arguments):
    environment = os.environ | {"NVDISASM_PATH": str(TOOLS)}
    return subprocess.check_output([TOOLS / "cuobjdump", *arguments], env=environment, text=True)


def opcodes_in(listing):
    found = re.findall(r"^\s+/\*[0-9a-f]{4,}\*/\s+(?:@!?\w+ )?([\w.]+)", listing, re.MULTILINE)
    return [opcode for opcode in found if opcode != "NOP"]


def precompiled_kernels():
    """The mangled name of each, by its name and template arguments."""
    mangled = re.findall(r"STO_ENTRY\s+(\S+)", cuobjdump("-symbols", "-arch", "sm_90", BACK_END))
    names = subprocess.check_output(["c++filt", "--no-params", *mangled], text=True)
    names = re.sub(r"\(anonymous namespace\)::|tare::(cuda::)?", "", names)
    return dict(zip(names.splitlines(), mangled, strict=True))


@unittest.skipUnless(TOOLS, "./run test installs cuobjdump and nvdisasm")
@needs_simulated_gpu
class Budgets(ProgramTest):
    def assert_lean(self, listing, budget):
        opcodes = opcodes_in(listing)
        self.assertLessEqual(len(opcodes), budget)
        self.assertTrue(any(re.match(r"LDG.*\.128", opcode) for opcode in opcodes), "no load of 16 bytes")
        self.assertEqual([opcode for opcode in opcodes if opcode.startswith(("LDL", "STL"))], [], "spills")

    def test_precompiled_kernels(self):
        if "sm_90" not in cuobjdump("--list-elf", BACK_END):
            self.skipTest("the back end was built for another GPU")
        kernels = precompiled_kernels()
        for pattern, budgets in PRECOMPILED.items():
            for dtype, stored in TYPES.items():
                is_narrow = dtype != "float32"
                name = pattern.replace("<T", f"<{stored}").replace("N>", "8>" if is_narrow else "4>")
                with self.subTest(name):
                    listing = cuobjdump("-sass", "-arch", "sm_90", "-fun", kernels[name], BACK_END)
                    self.assert_lean(listing, budgets[is_narrow])

    def test_generated_kernels(self):
        cubin = self.folder / "chain.cubin"
        simulated = {"TARE_CUDA_BACKEND": str(SIMULATED_GPU), "TARE_SIMULATED_CUBIN": str(cubin)}
        for chain, budgets in GENERATED.items():
            for dtype in TYPES:
                with self.subTest(f"{chain} in {dtype}"):
                    cubin.unlink(missing_ok=True)
                    self.run_program(BUILD / "simulated/hot_chains", chain, dtype, **simulated)
                    self.assert_lean(cuobjdump("-sass", cubin), budgets[dtype != "float32"])


if __name__ == "__main__":
    unittest.main()
