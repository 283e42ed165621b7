import re
import unittest

from support import SIMULATED_GPU, ProgramTest, needs_simulated_gpu


class ExamplesTest(ProgramTest):
    def test_the_custom_layer_learns_both_outputs(self):
        scores = self.last_line("custom_layer")
        self.assertLess(scores["val_price_mae"], 0.2)
        self.assertGreater(scores["val_sold_accuracy"], 0.95)

    def last_line(self, program):
        words = self.run_program(program).stdout.splitlines()[-1].split()
        return dict(zip(words[::2], map(float, words[1::2]), strict=True))

    def test_the_autoencoder_beats_the_mean_image(self):
        scores = self.last_line("autoencoder")
        self.assertLess(scores["denoised_mse"], scores["mean_image_mse"] / 4)

    def test_the_gan_covers_its_ring(self):
        scores = self.last_line("gan")
        self.assertAlmostEqual(scores["radius"], 2, delta=0.2)
        self.assertLess(scores["spread"], 0.4)
        self.assertGreater(scores["emptiest_sector"], 0.05)

    def test_the_transformer_reverses_sequences(self):
        self.assertGreater(self.last_line("transformer")["token_accuracy"], 0.95)

    def check_replicas(self, expected, **environment):
        output = self.run_program("multi_gpu", **environment).stdout
        self.assertIn(f"Replicas: {expected}\n", output)
        for difference in re.search(r"(\S+) with Trainer, (\S+) by hand", output).groups():
            self.assertLess(float(difference), 1e-13)

    def test_replicas_on_the_cpu_match_one_device(self):
        self.check_replicas("cpu cpu")

    @needs_simulated_gpu
    def test_replicas_on_gpus_match_one_device(self):
        self.check_replicas("cuda:0 cuda:1", TARE_DEVICE="cuda", TARE_CUDA_BACKEND=str(SIMULATED_GPU))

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
