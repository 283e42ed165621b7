import csv
import io
import json
import os
import unittest
from xml.etree import ElementTree

from support import ProgramTest

FORMULAS = ["=1+1", "+cmd|' /C calc'!A0", "-2+3", "@SUM(A1)", "\t=A1", " =A1"]
OTHERS = [
    'a,"b";c',
    "two\r\nlines",
    "</text><script>&amp;]]>",
    "back\\slash {0} %s",
    "größe 長さ 🙂",
    "\x1b[2J\x07",
]
NOT_UTF8 = os.fsdecode(b"caf\xe9")


def rows_of(text):
    return list(csv.reader(io.StringIO(text, newline="")))


class Logs(ProgramTest):
    def test_names_stay_text_everywhere(self):
        names = [*FORMULAS, *OTHERS, NOT_UTF8]
        self.run_program("odd_names", self.folder, *names, TARE_VERBOSITY="warning")
        listed = self.run_program("tare", "runs", "runs", "--json").stdout.splitlines()
        runs = {run["name"]: run for run in map(json.loads, listed)}
        for number, given in enumerate(names, 1):
            name = given.replace("\udce9", "\ufffd")
            with self.subTest(name=name):
                header, first, *_ = rows_of((self.folder / f"{number}.csv").read_bytes().decode())
                guarded = "'" + name if name in FORMULAS else name
                self.assertEqual(header, ["epoch", "loss", guarded, "val_loss", "val_" + name])
                self.assertEqual((first[0], first[2]), ("1", "-2"))

                self.assertEqual(runs[str(number)]["scores"][name], -2)
                self.assertEqual(runs[str(number)]["hyperparameters"]["note " + name], name)

                events = json.loads((self.folder / f"runs/{number}/trace.json").read_bytes())["traceEvents"]
                self.assertIn(name, {event["name"] for event in events})
                self.assertIn(name + " (Dense)", {event["args"].get("layer") for event in events})

                chart = ElementTree.parse(self.folder / f"{number}.svg").getroot()
                self.assertEqual(
                    {node.tag.split("}")[1] for node in chart.iter()}, {"svg", "rect", "path", "text"}
                )
                self.assertIn(name + " (Dense)" if given.isprintable() else "\\x", "".join(chart.itertext()))

        for row in rows_of(self.run_program("tare", "runs", "runs", "--csv").stdout):
            for cell in row:
                if cell.lstrip().startswith(("=", "+", "-", "@")):
                    self.assertEqual(cell, "-2")
        table = self.run_program("tare", "runs", "runs").stdout
        self.assertEqual(len(table.splitlines()), 1 + len(names))
        self.assertNotIn("\x1b", table)

    def test_runs_are_sorted_and_faults_are_named(self):
        self.run_program("odd_names", self.folder, "a", "a", "a")

        def order(*flags):
            lines = self.run_program("tare", "runs", "runs", "--json", *flags).stdout.splitlines()
            return [json.loads(line)["name"] for line in lines]

        def column(number, name):
            with (self.folder / f"{number}.csv").open() as file:
                return [float(row[name]) for row in csv.DictReader(file)]

        self.assertEqual(order(), sorted("123", key=lambda n: min(column(n, "val_loss"))))
        self.assertEqual(
            order("--sort", "loss", "--mode", "max"), sorted("123", key=lambda n: -max(column(n, "loss")))
        )
        titles = self.run_program("tare", "runs", "runs").stdout.splitlines()[0].split()
        self.assertEqual(titles[-2:], ["depth", "learning_rate"])

        for flags, message in ((["--sort", "b"], "only: loss, a"), (["--sort", "a"], "min or max")):
            self.assertIn(message, self.run_program("tare", "runs", "runs", *flags, status=1).stderr)
        self.assertIn("absent", self.run_program("tare", "runs", "absent", status=1).stderr)
        (self.folder / "empty").mkdir()
        self.assertIn("no runs", self.run_program("tare", "runs", "empty", status=1).stderr)
        (self.folder / "runs/1/run.json").write_text('{"format_version": 1')
        (self.folder / "runs/2/run.json").write_text('{"format_version": 2}')
        result = self.run_program("tare", "runs", "runs")
        self.assertRegex(result.stderr, "1/run.json: the file is damaged")
        self.assertRegex(result.stderr, "2/run.json: the file has format version 2")
        self.assertEqual(len(result.stdout.splitlines()), 2)

    def test_format_version_1_keeps_opening(self):
        (self.folder / "old").mkdir()
        (self.folder / "old/run.json").write_text(
            '{"format_version": 1, "status": "finished", "error": "", "epochs": 2, "steps": 8,'
            '"seconds": 0.5, "hyperparameters": {"seed": 3.0, "optimizer": "Adam"},'
            '"scores": {"loss": {"last": null, "lowest": 0.25, "highest": 1.5}}}'
        )
        run = json.loads(self.run_program("tare", "runs", ".", "--json").stdout)
        self.assertEqual((run["name"], run["best"], run["scores"]), ("old", 0.25, {"loss": None}))
        self.assertEqual(run["hyperparameters"], {"seed": 3, "optimizer": "Adam"})


if __name__ == "__main__":
    unittest.main()
