import json
import unittest

from support import BUILD, SIMULATED_GPU, ProgramTest, needs_simulated_gpu


class Doctor(ProgramTest):
    def findings(self, status=0, backend=SIMULATED_GPU, **simulated):
        environment = {f"TARE_SIMULATED_{name.upper()}": str(value) for name, value in simulated.items()}
        result = self.run_program(
            "tare", "doctor", "--json", status=status, TARE_CUDA_BACKEND=str(backend), **environment
        )
        lines = map(json.loads, result.stdout.splitlines())
        return {line["subject"]: f"{line['status']}: {line['finding']}" for line in lines}

    def test_a_machine_without_a_gpu_is_healthy(self):
        report = self.run_program("tare", "doctor", CUDA_VISIBLE_DEVICES="").stdout
        self.assertRegex(report, r"cpu +.*threads")
        self.assertRegex(report, r"GPU +none: \w+")

    def test_asks_for_a_command(self):
        self.assertIn("doctor", self.run_program("tare", status=1).stderr)

    def test_says_when_the_back_end_is_missing(self):
        self.assertIn("build Tare with nvcc", self.findings(1, self.folder / "absent.so")["GPU"])

    @needs_simulated_gpu
    def test_checks_every_family_on_every_gpu(self):
        found = self.findings()
        self.assertRegex(found["cuDNN"], r"ok: 9\.\d+\.\d+")
        for gpu in ("cuda:0", "cuda:1"):
            self.assertIn("Simulated GPU", found[gpu])
            for family in ("element-wise", "matmul", "convolution", "softmax", "optimizers"):
                self.assertIn("ok: matches the CPU", found[f"{gpu} {family}"])

    @needs_simulated_gpu
    def test_says_why_a_gpu_is_unusable_and_what_to_do(self):
        self.assertIn("install an NVIDIA driver", self.findings(1, failure="cudaGetDeviceCount:35")["GPU"])
        self.assertIn("needs 7.5", self.findings(1, capability=61)["cuda:0"])
        found = self.findings(1, failure="cudaLaunchKernelEx:209")
        self.assertIn("CMAKE_CUDA_ARCHITECTURES", found["cuda:0 element-wise"])

    @needs_simulated_gpu
    def test_finds_wrong_results_and_goes_on(self):
        found = self.findings(1, BUILD / "simulated" / "libplanted_wrong_stride.so")
        self.assertIn("failed: differs from the CPU", found["cuda:0 convolution"])
        self.assertIn("ok", found["cuda:0 pooling"])


if __name__ == "__main__":
    unittest.main()
