"""Batch inference on Ray Data: python batch.py MODEL ROWS.npy OUT.npy

It needs `pip install "ray[data]"`, and starts a Ray of its own.
On a cluster, call ray.init() with no arguments instead: a pickled model carries its files, so
workers need only the runnel-rt package.
"""

import os
import sys
from typing import Any

import numpy as np
import ray
import runnel


class Predictor:
    def __init__(self, model: runnel.Model) -> None:
        self.model = model

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        return {"data": self.model.predict(batch["data"], len(batch["data"]), verbose=False)}


def main() -> None:
    model, rows, out = sys.argv[1:]
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray.init("local", num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
    ray.data.DataContext.get_current().execution_options.preserve_order = True
    results = ray.data.from_numpy(np.array_split(np.load(rows), 4)).map_batches(
        Predictor,
        fn_constructor_args=[runnel.load(model, threads=1)],
        batch_size=256,
        compute=ray.data.ActorPoolStrategy(size=1),
    )
    np.save(out, np.concatenate([batch["data"] for batch in results.iter_batches()]))


if __name__ == "__main__":
    main()
