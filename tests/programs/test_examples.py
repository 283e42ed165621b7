import re
import unittest

from support import SIMULATED_GPU, ProgramTest, needs_simulated_gpu


class ExamplesTest(ProgramTest):
    def test_the_custom_layer_learns_both_outputs(self):
        words = self.run_program("custom_layer").stdout.split()
        scores = dict(zip(words[::2], map(float, words[1::2]), strict=True))
        self.assertLess(scores["val_price_mae"], 0.2)
        self.assertGreater(scores["val_sold_accuracy"], 0.95)

    def check_cube_roots(self, program, device, **environment):
        output = self.run_program(program, TARE_DEVICE=device, **environment).stdout
        self.assertIn(f"on {device}", output)
        numbers = [
            float(n) for row in re.findall(r"^\[(.*?)\]", output, re.MULTILINE) for n in row.split(",")
        ]
        for number, expected in zip(numbers, [1, 2, -3, 1 / 3, 1 / 12, 1 / 27], strict=True):
            self.assertAlmostEqual(number, expected, places=4)

    def test_the_custom_op_gives_values_and_slopes(self):
        self.check_cube_roots("custom_op", "cpu")

    @needs_simulated_gpu
    def test_the_custom_op_runs_its_own_cuda_kernel(self):
        self.check_cube_roots(
            "../simulated/custom_op_simulated", "cuda", TARE_CUDA_BACKEND=str(SIMULATED_GPU)
        )


if __name__ == "__main__":
    unittest.main()
