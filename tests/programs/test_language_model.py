import gzip
import json
import random
import unittest

from support import ProgramTest

SOUNDS = {"cat": "purrs", "dog": "barks", "cow": "moos", "owl": "hoots"}


class LanguageModelTest(ProgramTest):
    def setUp(self):
        super().setUp()
        animals = random.Random(0).choices(list(SOUNDS), k=600)
        self.text = "".join(f"The {animal} often {SOUNDS[animal]}.\n" for animal in animals)
        (self.folder / "text").write_text(self.text)

    def result(self, *arguments):
        return json.loads(self.run_program("language_model", *arguments, "--units", 32, "--json").stdout)

    def test_learns_all_that_can_be_predicted(self):
        result = self.result("text", "--epochs", 25, "--prompt", "The owl")
        self.assertEqual(result["words"], 4 + 11)
        # One of a line's six targets is a choice among four.
        self.assertAlmostEqual(result["validation_perplexity"], 4 ** (1 / 6), delta=0.05)
        self.assertEqual(result["sample"], "The owl often hoots .")

    def test_gzip_and_utf16_give_the_same_result(self):
        (self.folder / "packed").write_bytes(
            gzip.compress(self.text.replace("\n", "\r\n\r\n").encode("utf-16"))
        )
        self.assertEqual(self.result("packed", "--steps", 3), self.result("text", "--steps", 3))

    def test_pretrained_vectors_and_long_lines(self):
        (self.folder / "vectors").write_text("cat 1 0 0\nzebra 0 1 0\ndog 0 0 1\n")
        (self.folder / "long").write_text("cat dog " * 100)
        result = self.result("text", "long", "--embeddings", "vectors", "--words", 100, "--epochs", 1)
        self.assertEqual(result["pretrained_words"], 2)

    def test_bad_input_is_explained(self):
        (self.folder / "short").write_text("one line\n")
        for arguments, message in [
            ([], "at least one text file"),
            (["short"], "too few lines"),
            (["text", "--embeddings", "text"], "text, line 1: got 'The "),
        ]:
            self.assertIn(message, self.run_program("language_model", *arguments, status=1).stderr)


if __name__ == "__main__":
    unittest.main()
