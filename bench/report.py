"""The race's figures as Markdown tables and as a chart."""

import importlib.metadata
import pathlib
import re
import statistics

from engines import ENGINES

Row = dict[str, dict[str, float]]  # engine, then figure
Table = dict[str, Row]  # by model

PACKAGES = ("tensorflow-cpu", "ai-edge-litert", "onnxruntime", "tf2onnx", "openvino")
TITLES = {
    "call_us": "Microseconds a call",
    "load_ms": "Milliseconds from load to first answer",
    "memory_mb": "Peak memory in MB",
}


def machine() -> str:
    cpu = pathlib.Path("/proc/cpuinfo").read_text()
    name = "".join(re.findall(r"model name\s*: (.*)", cpu)[:1])
    vectors = "AVX-512" if "avx512f" in cpu else "AVX2" if "avx2" in cpu else "no AVX2"
    installed = {d.name.replace("_", "-"): d.version for d in importlib.metadata.distributions()}
    versions = ", ".join(f"{p} {installed[p]}" for p in PACKAGES if p in installed)
    return f"{name} ({vectors}); {versions}"


def ratios(table: Table, figure: str) -> dict[str, float]:
    """For each model, the best peer's figure over Runnel's."""
    return {
        model: min(row[name][figure] for name in row if name != "Runnel") / row["Runnel"][figure]
        for model, row in table.items()
        if len(row) > 1 and row.get("Runnel", {}).get(figure)
    }


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def _table(table: Table, figure: str) -> list[str]:
    names = [name for name in ENGINES if any(name in row for row in table.values())]
    gains = ratios(table, figure)
    lines = [
        f"| Model | {' | '.join(names)} | Best peer / Runnel |",
        "|---" + "|--:" * (len(names) + 1) + "|",
    ]
    for model, row in table.items():
        cells = [_number(row[name][figure]) if name in row else "-" for name in names]
        gain = f"{gains[model]:.2f}" if model in gains else "-"
        lines.append(f"| {model} | {' | '.join(cells)} | {gain} |")
    if gains:
        mean = statistics.geometric_mean(gains.values())
        lines.append(f"| Geometric mean {'| ' * len(names)}| **{mean:.2f}** |")
    return lines


def tables(threads: int, table: Table) -> str:
    lines = []
    for figure in TITLES if threads == 1 else ["call_us"]:
        count = "one thread" if threads == 1 else f"{threads} threads"
        lines += ["", f"{TITLES[figure]}, {count}:", "", *_table(table, figure)]
    return "\n".join(lines)


def draw(results: dict[int, Table], path: pathlib.Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 5.5), layout="constrained")
    axes = figure.subplots()
    height = 0.8 / len(results)
    models = list(next(iter(results.values())))
    for index, (threads, table) in enumerate(results.items()):
        gains = ratios(table, "call_us")
        places = [models.index(model) - 0.4 + (index + 0.5) * height for model in gains]
        mean = statistics.geometric_mean(gains.values())
        label = f"{threads} thread{'s' * (threads > 1)}: geometric mean {mean:.2f}"
        bars = axes.barh(places, list(gains.values()), height, label=label)
        axes.bar_label(bars, fmt="%.2f", fontsize=7, padding=2)
    axes.set_yticks(range(len(models)), models)
    axes.invert_yaxis()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("Runnel's speed over that of the best peer for each model")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(results), frameon=False)
    figure.savefig(path, dpi=110)
