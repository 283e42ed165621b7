import json
import random
import unittest

from support import ProgramTest


def houses(count=300):
    """The price follows from the area and the town, with noise of deviation 1. Every tenth age is missing."""
    rng = random.Random(0)
    rows = [["name", "area", "town", "age", "price"]]
    for i in range(count):
        area, town = rng.uniform(20, 80), rng.choice(["Åby", "Berg", "Sund"])
        price = area / 2 + 30 * (town == "Berg") + rng.gauss(0, 1)
        age = "NA" if i % 10 == 0 else str(rng.randrange(50))
        rows.append([f"house {i}", f"{area:.1f}", town, age, "" if i < 5 else f"{price:.2f}"])
    return rows


class RegressionTest(ProgramTest):
    def write(self, rows, separator=",", end="\n", encoding="utf-8"):
        (self.folder / "table").write_bytes("".join(separator.join(r) + end for r in rows).encode(encoding))
        return "table"

    def result(self, *arguments):
        return json.loads(self.run_program("regression", *arguments, "--json").stdout)

    def test_beats_the_mean(self):
        result = self.result(self.write(houses()), "--target", "price")
        self.assertEqual((result["train_rows"], result["test_rows"], result["features"]), (236, 59, 5))
        # The prices have a variance of 75 from the area and 200 from the town.
        self.assertAlmostEqual(result["baseline_rmse"], 275**0.5, delta=3)
        self.assertLess(result["rmse"], 2.5)

    def test_a_spreadsheet_export_gives_the_same_result(self):
        arguments = ("--target", "price", "--drop", "AGE", "--epochs", 1)
        clean = self.result(self.write(houses()), *arguments)
        self.assertEqual(clean["features"], 4)
        rows = [["Houses", "", "", "", ""], [""] * 5] + [[f.replace(".", ",") for f in r] for r in houses()]
        self.assertEqual(
            self.result(self.write(rows, ";", "\r\n", "cp1252"), *arguments, "--encoding", "cp1252"), clean
        )

    def test_bad_input_is_explained(self):
        rows = houses(30)
        rows[7][1] = "tbd"
        table = self.write(rows)
        for arguments, message in [
            ([table], "--target COLUMN"),
            ([table, "--target", "cost"], "no column 'cost'"),
            ([table, "--target", "town"], "line 2, column 'town'"),
            ([table, "--target", "price"], "line 8, column 'area': 'tbd' is not a number"),
            ([table, "--target", "price", "--drop", "area,town,age"], "no column is left"),
        ]:
            self.assertIn(message, self.run_program("regression", *arguments, status=1).stderr)
        result = self.result(table, "--target", "price", "--missing-values", "tbd", "--epochs", 1)
        self.assertEqual(result["train_rows"], 20)


if __name__ == "__main__":
    unittest.main()
