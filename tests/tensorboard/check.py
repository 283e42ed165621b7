"""check.py ODD_NAMES: reads Tare's logs with TensorBoard's own reader, and with its web pages' handlers."""

import csv
import json
import subprocess
import sys
import tempfile
import unittest
from io import BytesIO
from pathlib import Path

from PIL import Image
from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.base_plugin import TBContext
from tensorboard.plugins.hparams.hparams_plugin import HParamsPlugin
from werkzeug.test import Client

PROGRAM = sys.argv.pop(1)
NAMES = ["plain", '=größe "<b>"']


class TensorBoardReads(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        subprocess.run([PROGRAM, cls.folder, *NAMES], check=True)
        cls.events = EventAccumulator(str(cls.folder / "runs/2"), {"histograms": 0, "images": 0}).Reload()

    def test_scalars(self):
        with (self.folder / "2.csv").open() as file:
            rows = list(csv.DictReader(file))
        for tag in ("loss", "val_loss"):
            self.assertEqual([point.step for point in self.events.Scalars(tag)], [4, 8, 12])
            for point, row in zip(self.events.Scalars(tag), rows, strict=True):
                self.assertAlmostEqual(point.value / float(row[tag]), 1, 6)
        points = [(point.step, point.value) for point in self.events.Scalars("step/" + NAMES[1])]
        self.assertEqual(points, [(3, -2), (6, -2), (9, -2), (12, -2)])

    def test_histograms(self):
        known = self.events.Histograms("known")[0].histogram_value
        self.assertEqual((known.min, known.max, known.num, known.sum, known.sum_squares), (0, 30, 4, 32, 902))
        self.assertEqual(known.bucket_limit, list(range(1, 31)))
        self.assertEqual(known.bucket, [1, 2, *[0] * 27, 1])
        weights = self.events.Histograms(NAMES[1] + ".weight")
        self.assertEqual([sum(each.histogram_value.bucket) for each in weights], [900] * 3)

    def test_images(self):
        image = Image.open(BytesIO(self.events.Images("ramp")[0].encoded_image_string))
        self.assertEqual((image.size, list(image.tobytes())), ((3, 2), [0, 51, 102, 153, 204, 255]))

    def test_a_resumed_run_does_not_double_back(self):
        folder = str(self.folder / "resumed")
        points = EventAccumulator(folder).Reload().Scalars("loss")
        self.assertEqual([(point.step, point.value) for point in points], [(1, 1), (2, 2)])
        runs = plugin_event_multiplexer.EventMultiplexer({"run": folder}, {"tensors": 0}).Reload()
        self.assertEqual([point.step for point in runs.Tensors("run", "loss")], [1, 2])

    def test_the_table_of_hyperparameters(self):
        logs = str(self.folder / "runs")
        runs = plugin_event_multiplexer.EventMultiplexer().AddRunsFromDirectory(logs).Reload()
        context = TBContext(logdir=logs, data_provider=data_provider.MultiplexerDataProvider(runs, logs))
        page = Client(HParamsPlugin(context).get_plugin_apps()["/session_groups"])
        request = {"allowedStatuses": ["STATUS_UNKNOWN"], "sliceSize": 10}
        rows = json.loads(page.post(data=json.dumps(request)).data)["sessionGroups"]
        self.assertEqual([row["hparams"]["learning_rate"] for row in rows], [0.5, 1])
        for row, name in zip(rows, NAMES, strict=True):
            self.assertEqual(row["hparams"]["note " + name], name)
            self.assertEqual(row["hparams"]["model"], "Chain(Dense(300, linear))")
            self.assertIn("val_loss", {value["name"]["tag"] for value in row["metricValues"]})


if __name__ == "__main__":
    unittest.main()
