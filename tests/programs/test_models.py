"""The commands for published models, on tiny ones that it writes itself."""

import json
import re
import subprocess
import unittest

from support import BUILD, SIMULATED_GPU, ProgramTest, needs_simulated_gpu
from tiny_models import BAD, CASES, GOOD, write_model

ROWS = [(f"a {word} film{end}", word in GOOD) for word in GOOD + BAD for end in ("", "s", ", a film")]


class Models(ProgramTest):
    def setUp(self):
        super().setUp()
        self.environment |= {"HF_HOME": str(self.folder / "cache"), "HF_HUB_OFFLINE": "1"}
        self.environment.pop("HF_HUB_CACHE", None)
        for name in ("llama", "bert"):
            write_model(self.folder, name)
        self.write("notes.txt", "a good film , a bad film\n" * 20)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)
        return name

    def tare(self, *arguments, **environment):
        output = self.run_program("tare", *arguments, "--json", **environment).stdout
        return [json.loads(line) for line in output.splitlines()]

    def error_of(self, *arguments):
        return self.run_program("tare", *arguments, status=1).stderr

    def test_tokenize_and_embed_give_a_result_for_each_line(self):
        lines = self.write("lines.txt", "Good films\r\n\r\nzebra")
        self.assertEqual(
            self.tare("tokenize", "bert", lines),
            [
                {"ids": [2, 5, 12, 17, 3], "decoded": "[CLS] good films [SEP]"},
                {"ids": [2, 3], "decoded": "[CLS] [SEP]"},
                {"ids": [2, 1, 3], "decoded": "[CLS] [UNK] [SEP]"},
            ],
        )
        self.assertEqual(self.tare("embed", "bert", lines, "--output", "rows.npy")[0]["rows"], 3)
        self.assertIn(b"'shape': (3, 16)", (self.folder / "rows.npy").read_bytes())

    def test_a_language_model_learns_its_text(self):
        training = ["--steps", 80, "--length", 14, "--learning-rate", 0.02]
        for options in ([], ["--lora", 8]):
            (result,) = self.tare("finetune", "llama", "notes.txt", *training, *options, "--output", "tuned")
            self.assertEqual(result["steps"], 80)
            self.assertLessEqual(result["peak_bytes"], result["predicted_bytes"])
            (written,) = self.tare("generate", "tuned", "--prompt", "a good film , a bad", "--tokens", 6)
            self.assertLessEqual(set(written["ids"]), {11, 5, 12, 16, 8})
            self.assertEqual(len(written["ids"]), 6)
        streamed = self.run_program(
            "tare", "generate", "tuned", "--prompt", "a good film , a bad", "--tokens", 6
        )
        self.assertEqual(streamed.stdout, written["text"] + "\n")

    def test_a_chat_model_learns_its_reply_and_where_that_ends(self):
        messages = [{"role": "user", "content": "a film"}, {"role": "assistant", "content": "great , fine"}]
        chats = self.write("chats.jsonl", json.dumps({"messages": messages}))
        self.assertIn("--chat-format", self.error_of("finetune", "llama", chats))
        given = ["--chat-format", self.write("format.json", '{"header": "{role}: ", "end_of_turn": "[SEP]"}')]
        self.tare(
            "finetune", "llama", chats, *given, "--steps", 60, "--learning-rate", 0.02, "--output", "tuned"
        )
        (reply,) = self.tare("generate", "tuned", "--chat", *given, "--prompt", "a film")
        self.assertEqual((reply["ids"], reply["text"]), ([7, 16, 6, 3], "great, fine"))

    def test_a_resumed_run_ends_as_an_unbroken_one(self):
        command = ["finetune", "llama", "notes.txt", "--length", 8, "--lora", 2]
        (unbroken,) = self.tare(*command, "--steps", 7)
        self.tare(*command, "--steps", 3, "--checkpoint", "saved")
        for _ in range(2):
            (resumed,) = self.tare(*command, "--steps", 7, "--checkpoint", "saved")
            self.assertAlmostEqual(resumed["train_loss"], unbroken["train_loss"], 9)

    def test_a_run_in_8_bits_is_not_resumed_without_them(self):
        command = ["finetune", "llama", "notes.txt", "--length", 8, "--lora", 2, "--checkpoint", "saved"]
        self.tare(*command, "--steps", 1, "--quantize")
        self.assertIn("another model", self.error_of(*command, "--steps", 2))
        self.assertEqual(self.tare(*command, "--steps", 2, "--quantize")[0]["steps"], 2)

    def test_a_plan_needs_only_the_config_and_has_the_bytes_of_the_run(self):
        self.write("bare/config.json", json.dumps(CASES["llama"]["config"] | {"dtype": "float16"}))
        for way in ([], ["--lora", 2], ["--lora", 2, "--quantize"]):
            options = ["--length", 8, "--steps", 2, *way]
            (plan,) = self.tare("plan", "bare", *options)
            (run,) = self.tare("finetune", "llama", "notes.txt", "--validation", "notes.txt", *options)
            self.assertTrue(plan["fits"])
            self.assertEqual(plan["predicted_bytes"], run["predicted_bytes"])
            self.assertAlmostEqual(run["val_loss"], run["train_loss"], delta=0.5)
        self.assertTrue(self.tare("plan", "bert", "--card", "2GiB", "--lora", 2, "--quantize")[0]["fits"])
        self.assertIn("add --lora", self.error_of("plan", "bare", "--quantize"))

    def test_a_plan_for_seven_billion_parameters_says_what_would_fit(self):
        sizes = {
            "hidden_size": 4096,
            "intermediate_size": 11008,
            "num_hidden_layers": 32,
            "vocab_size": 32000,
        }
        config = {"model_type": "llama", "num_attention_heads": 32, "torch_dtype": "float16", **sizes}
        self.write("large/config.json", json.dumps(config))
        (full,) = self.tare("plan", "large", "--card", "24GiB")
        self.assertFalse(full["fits"])
        self.assertGreater(full["required_bytes"], 4 * 6_738_415_616)
        self.assertRegex(full["advice"], r"(?s)--lora 8\) would bring.*--quantize\) would bring")
        (adapted,) = self.tare("plan", "large", "--card", "24GiB", "--lora", 8)
        self.assertTrue(adapted["fits"])
        (offloaded,) = self.tare("plan", "large", "--card", "40GiB", "--offload", "state")
        self.assertIn("50.2 GiB of optimizer state offloaded to state", offloaded["fitting"])
        self.assertFalse((self.folder / "state").exists())

    def test_the_search_for_the_smallest_limit_of_a_deep_model_ends(self):
        """Its residual connections can make recomputation take exponential time and memory."""
        sizes = {"hidden_size": 36, "intermediate_size": 96, "num_hidden_layers": 30, "vocab_size": 64}
        heads = {"num_attention_heads": 3, "num_key_value_heads": 1}
        self.write("deep/config.json", json.dumps({"model_type": "llama", **sizes, **heads}))
        options = ("plan", "deep", "--lora", 8, "--length", 256)
        (plan,) = self.tare(*options, "--memory-limit", "64KiB")
        self.assertFalse(plan["fits"])
        self.assertLess(plan["required_bytes"], self.tare(*options)[0]["required_bytes"] / 4)

    def test_the_loss_is_that_of_the_last_step_alone(self):
        command = ["finetune", "llama", self.write("same.txt", "a film " * 40), "--length", 8, "--batch", 1]
        result = self.run_program("tare", *command, "--steps", 8, "--learning-rate", 0.02, "--json")
        mean = float(re.findall(r"loss ([\d.]+)", result.stderr)[-1])
        self.assertLess(json.loads(result.stdout)["train_loss"], 0.9 * mean)

    def test_a_table_of_labelled_texts_makes_a_classifier(self):
        tables = {
            ("no", "None"): "Id;Label;Sentence\n"
            + "".join(f"7;{'None' if y else 'no'};{x}\n" for x, y in ROWS),
            ("9", "10"): "".join(f'{9 + y},"{x}"\n' for x, y in ROWS),
        }
        lines = self.write("lines.txt", "a poor film\na great film\n")
        for labels, table in tables.items():
            options = ["--steps", 120, "--learning-rate", 0.005, "--dropout", 0, "--output", "tuned"]
            self.tare("finetune", "bert", self.write("rows.csv", table), *options)
            self.assertEqual(tuple(row["label"] for row in self.tare("classify", "tuned", lines)), labels)
        self.assertEqual(
            json.loads((self.folder / "tuned/config.json").read_text())["label2id"], {"9": 0, "10": 1}
        )

    def test_mistakes_get_their_cause(self):
        long = self.write("long.txt", "a\n" + "film " * 30)
        columns = self.write("columns.csv", "n,first,second\n1,a film,x\n2,a bad film,y\n")
        for expected, *arguments in (
            ("offline", "generate", "nobody/nothing", "--prompt", "a"),
            ("folder", "generate", "./nowhere", "--prompt", "a"),
            ("--prompt", "generate", "llama"),
            ("an encoder", "generate", "bert", "--prompt", "a"),
            ("text 2 has 32 tokens", "embed", "bert", long, "--output", "rows.npy"),
            ("1024 positions", "finetune", "llama", "notes.txt", "--length", 2000),
            ("--label-column", "finetune", "bert", columns),
            ("the same number", "finetune", "bert", self.write("twice.csv", "text,label\na,1\nfilm,1.0\n")),
            ("score", "finetune", "bert", self.write("scores.csv", "text,label\na,0.25\nfilm,1\n")),
            ("not a pipe", "finetune", "llama", "/dev/null"),
            ("--lora", "finetune", "llama", "notes.txt", "--memory-limit", "64KiB"),
            ("only for an encoder", "finetune", "llama", columns),
            ("notes.txt", "finetune", "llama", "notes.txt", "--output", "notes.txt/tuned"),
        ):
            with self.subTest(expected):
                self.assertIn(expected.lower(), self.error_of(*arguments).lower())

    @needs_simulated_gpu
    def test_a_gpu_writes_what_the_cpu_does(self):
        command = ["generate", "llama", "--prompt", "a good film , a bad", "--tokens", 8]
        on_gpu = self.tare(*command, TARE_CUDA_BACKEND=str(SIMULATED_GPU), TARE_DEVICE="cuda")
        self.assertEqual(on_gpu[0]["ids"], self.tare(*command)[0]["ids"])

    def test_a_program_does_not_load_the_libraries_of_the_hub(self):
        self.assertNotRegex(
            subprocess.check_output(["ldd", BUILD / "bin/mnist"], text=True), "libcurl|libssl|libtare_hub"
        )


if __name__ == "__main__":
    unittest.main()
