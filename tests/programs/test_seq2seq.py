import itertools
import json
import unittest

from support import SIMULATED_GPU, ProgramTest, needs_simulated_gpu

WORDS = ["".join(letters) for size in (2, 3, 4) for letters in itertools.product("abcé", repeat=size)]
LINES = [f"{word}\t{' '.join(reversed(word.upper()))}" for word in WORDS]
SMALL = ("--units", 32, "--batch", 32)


class Seq2SeqTest(ProgramTest):
    def write(self, name, lines, end="\n", encoding="utf-8"):
        (self.folder / name).write_bytes((end.join(lines) + end).encode(encoding))
        return name

    def results(self, *arguments, **environment):
        output = self.run_program("seq2seq", *arguments, "--json", **environment).stdout
        return [json.loads(line) for line in output.splitlines()]

    def test_learns_to_reverse_then_reloads(self):
        self.write("pairs.tsv", LINES)
        for cell in ("gru", "lstm"):
            (trained,) = self.results(
                "--train", "pairs.tsv", *SMALL, "--epochs", 60, "--cell", cell, "--save", "m"
            )
            self.assertLess(trained["word_error"], 0.15)
            self.assertEqual(trained["epochs"], 60)
            for beam in (1, 3):
                self.assertEqual(
                    self.results("--load", "m", "--beam", beam, "éab"), [{"source": "éab", "output": "B A É"}]
                )

        # One is right by its second target, and the other is one edit from a target of four tokens.
        self.write("test.tsv", ["abc\tA\tC B A", "cab\tB A C C"])
        (scored,) = self.results("--load", "m", "--test", "test.tsv")
        self.assertEqual((scored["word_error"], scored["phoneme_error"], scored["epochs"]), (1 / 2, 1 / 7, 0))

    def test_replicas_give_the_same_loss(self):
        self.write("pairs.tsv", LINES)
        (one,), (three,) = (
            self.results("--train", "pairs.tsv", *SMALL, "--steps", 5, "--replicas", count)
            for count in (1, 3)
        )
        self.assertEqual(three["replicas"], 3)
        self.assertAlmostEqual(three["train_loss"], one["train_loss"], places=5)

    def test_files_as_people_save_them_give_the_same_result(self):
        def loss(lines, *arguments, **options):
            path = self.write("p", lines, **options)
            return self.results("--train", path, *arguments, *SMALL, "--steps", 2)[0]["train_loss"]

        clean = loss(LINES)
        self.assertEqual(loss(LINES, end="\r\n", encoding="utf-8-sig"), clean)
        self.assertEqual(loss(LINES, end="\r", encoding="utf-16"), clean)
        self.assertEqual(loss(LINES, "--encoding", "latin-1", encoding="latin-1"), clean)
        self.assertEqual(
            loss(['"' + line.replace("\t", '"\t"') + '"\t\t' for line in LINES], end="\n\t\n"), clean
        )

    def test_a_quoted_field_may_hold_tabs_and_line_ends(self):
        def loss(first):
            path = self.write("p", [first, "b c\ty", "c a\tz"])
            arguments = ("--train", path, "--test", path, "--source-by", "word", *SMALL, "--steps", 2)
            return self.results(*arguments)[0]["train_loss"]

        self.assertEqual(loss('"a\tb\nc"\tx'), loss("a b c\tx"))

    def test_words_to_characters(self):
        self.write("p", ["one two\t12", "two\t2", "two one\t21"])
        result = self.run_program(
            "seq2seq", "--train", "p", "--source-by", "word", "--target-by", "character", "--steps", 1
        )
        self.assertIn("2 pairs, with 4 source and 4 target tokens", result.stdout)

    def test_bad_input_is_explained(self):
        for arguments, message in [
            (
                ["--train", self.write("a", ["a\tb", "c,d"])],
                "a, line 2: expected a source, a tab and a target",
            ),
            (
                ["--train", self.write("b", ["a\tb", "слово\td"], encoding="cp1251")],
                "b, line 2: '????? d' is not valid UTF-8",
            ),
            (["--train", self.write("c", [])], "no pairs"),
            (["--train", self.write("d", ["a\tb"])], "two different sources"),
            (["--train", "missing"], "missing: "),
            (["--train", "d", "--save", "nowhere/m"], "cannot save"),
            (["--load", "d", "word"], "d: "),
        ]:
            self.assertIn(message, self.run_program("seq2seq", *arguments, status=1).stderr)

    @needs_simulated_gpu
    def test_a_gpu_gives_the_loss_of_the_cpu(self):
        arguments = ("--train", self.write("p", LINES[:16]), "--units", 4, "--steps", 3, "--beam", 2)
        (cpu,) = self.results(*arguments)
        # A card without TF32, so that both compute in float32.
        card = {"TARE_CUDA_BACKEND": str(SIMULATED_GPU), "TARE_SIMULATED_CAPABILITY": "75"}
        (gpu,) = self.results(*arguments, "--device", "cuda", **card)
        self.assertAlmostEqual(gpu["train_loss"], cpu["train_loss"], delta=32 * 2**-23)


if __name__ == "__main__":
    unittest.main()
