import unittest

from support import ProgramTest, needs_mpi, needs_simulated_gpu, weights_of

PATIENT, HASTY = 120, 3


@needs_mpi
class JobFailures(ProgramTest):
    def finish(self, ranks, folder, simulated=False):
        result = self.run_job(ranks, "job_run", folder, PATIENT, simulated=simulated)
        return weights_of(self.folder / folder / "weights.safetensors"), result.stderr

    def kill_and_resume(self, simulated):
        unbroken, _ = self.finish(2, "unbroken", simulated)
        result = self.run_job(2, "job_run", "broken", PATIENT, "kill", 9, simulated=simulated, fails=True)
        self.assertIn("rank 1", result.stdout + result.stderr)
        resumed, log = self.finish(2, "broken", simulated)
        self.assertEqual(log.count("after 1 epochs and 8 steps"), 1)
        self.assertEqual(resumed, unbroken)

    def test_after_a_kill_the_same_command_ends_with_the_same_bits(self):
        self.kill_and_resume(simulated=False)

    @needs_simulated_gpu
    def test_the_same_on_simulated_gpus(self):
        self.kill_and_resume(simulated=True)

    def test_any_number_of_ranks_goes_on_after_any_fate(self):
        self.run_program("job_run", "alone", PATIENT)
        self.run_job(4, "job_run", "job", PATIENT, "kill", 5, fails=True)
        stalled = self.run_job(3, "job_run", "job", HASTY, "stall", 11, fails=True).stderr
        self.assertEqual(stalled.count("ending the job, as rank 2 has stalled or died"), 1)
        left = self.run_job(2, "job_run", "job", PATIENT, "leave", 15, fails=True).stderr
        self.assertIn("rank 1 has ended its program", left)
        self.assertIn(
            "Interrupted after 19 steps", self.run_job(4, "job_run", "job", PATIENT, "signal", 19).stderr
        )
        weights, log = self.finish(1, "job")
        self.assertIn("and 19 steps", log)
        self.assert_near(weights, weights_of(self.folder / "alone" / "weights.safetensors"))

    @needs_simulated_gpu
    def test_a_gpu_that_hangs_ends_the_job(self):
        result = self.run_job(2, "../simulated/stalled_gpu", simulated=True, fails=True)
        self.assertRegex(result.stderr, "ending the job, as .* stalled")

    @needs_simulated_gpu
    def test_a_failure_of_nccl_ends_the_job(self):
        result = self.run_job(
            2, "job_run", ".", HASTY, simulated=True, fails=True, TARE_SIMULATED_FAILURE="ncclAllReduce:2"
        )
        self.assertIn("NCCL", result.stderr)


if __name__ == "__main__":
    unittest.main()
