import json
import unittest

from support import LOCAL_MPI, ProgramTest, needs_mpi, needs_simulated_gpu, write_digits


@needs_mpi
class Job(ProgramTest):
    def setUp(self):
        super().setUp()
        self.environment["GTEST_COLOR"] = "no"

    def run_suites(self, simulated):
        for ranks in (1, 2, 4):
            with self.subTest(ranks=ranks):
                result = self.run_job(ranks, "ranks_tests", simulated=simulated, TARE_THREADS="1")
                self.assertEqual(result.stdout.count("[  PASSED  ]"), ranks)
        result = self.run_job(4, "scenarios_tests", "--gtest_filter=*HugeSparseTable*", simulated=simulated)
        self.assertEqual(result.stdout.count("[  PASSED  ] 1 test"), 4)

    def test_on_the_cpu(self):
        self.run_suites(simulated=False)

    @needs_simulated_gpu
    def test_on_simulated_gpus(self):
        self.run_suites(simulated=True)

    def test_mnist_works_as_it_is_and_one_rank_prints(self):
        arguments = ("--data", write_digits(self.folder / "digits"), "--epochs", 2, "--batch", 50, "--json")
        alone = json.loads(self.run_program("mnist", *arguments).stdout)
        result = self.run_job(2, "mnist", *arguments)
        together = json.loads(result.stdout)
        self.assertEqual(together["replicas"], 2)
        self.assertAlmostEqual(together["train_loss"], alone["train_loss"], 4)
        self.assertEqual(together["test_accuracy"], alone["test_accuracy"])
        self.assertEqual(together["predicted_bytes"], together["peak_bytes"])
        self.assertEqual([result.stderr.count(line) for line in ("Epoch 2/2", "Test accuracy")], [1, 1])

    def test_the_traces_of_all_ranks_make_one_timeline(self):
        self.run_job(3, "job_run", ".", 60)
        (trace,) = self.folder.glob("runs/*/trace.json")
        events = json.loads(trace.read_text())["traceEvents"]
        names = [event["args"]["name"] for event in events if event["name"] == "process_name"]
        self.assertEqual(names, ["rank 0", "rank 1", "rank 2"])
        self.assertEqual(
            sorted(event["pid"] for event in events if event["name"] == "rows"), [1, 1, 2, 2, 3, 3]
        )

    def test_a_program_may_use_mpi_itself(self):
        self.assertEqual(self.run_job(3, "own_mpi").stdout, "9\n")

    def test_mpi_that_was_started_for_one_thread_is_refused(self):
        self.assertIn("MPI_Init_thread", self.run_job(2, "own_mpi", "single", fails=True).stderr)

    def test_processes_that_mpi_does_not_connect_are_refused(self):
        result = self.run_program("job_run", ".", 60, status=1, PMI_SIZE="2", **LOCAL_MPI)
        self.assertIn("2 processes were launched, but MPI has connected 1", result.stderr)

    @needs_simulated_gpu
    def test_more_ranks_than_gpus_are_refused(self):
        result = self.run_job(3, "job_run", ".", 60, simulated=True, fails=True, TARE_SIMULATED_DEVICES="2")
        self.assertIn("each rank needs a GPU of its own, but this machine has 2", result.stderr)


if __name__ == "__main__":
    unittest.main()
