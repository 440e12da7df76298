"""Formats a result for a terminal, and as a web page."""

import math
from collections.abc import Sequence
from html import escape

from ._result import Check, Result, ms

COLUMNS = ("", "connections", "count", "a second", "p50", "p99", "p99.9")

_STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
ul { list-style: none; padding: 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .8rem; text-align: right; border-bottom: 1px solid #8886 }
section { display: grid; gap: 1.5rem; grid-template-columns: repeat(auto-fit, minmax(20rem, 1fr)) }
figure { margin: 0 } figcaption { font-weight: 600 }
svg text { fill: currentColor; font-size: 12px } svg line { stroke: #8884 }
polyline { fill: none; stroke: currentColor; stroke-width: 2; stroke-linejoin: round }
.pass { color: #1a9850 } .fail { color: #e5484d }
.line0 { color: #3b82f6 } .line1 { color: #d97706 }
"""
_LEFT, _RIGHT, _TOP, _BOTTOM = 60, 450, 10, 190


def headline(result: Result) -> str:
    boards = "one board" if result.boards == 1 else f"{result.boards:,} boards"
    verdict = "PASSED" if result.passed else "FAILED"
    size = f"{result.entries:,} entries on {boards}"
    return f"{verdict}: {result.scenario}, {result.seconds:.0f} s, {size}"


def mark(check: Check) -> str:
    return "✓" if check.passed else "✗"


def rows(result: Result) -> list[list[str]]:
    return [
        [
            each.name,
            *(f"{number:,.0f}" for number in (each.connections, each.count, each.per_second)),
            *map(ms, (each.p50_ms, each.p99_ms, each.p999_ms)),
        ]
        for each in result.series
    ]


def remarks(result: Result) -> list[str]:
    server = result.server
    unit = {"pushes": "push", "reconnections": "reconnection"}.get(result.series[0].name, "request")
    lines = [
        f"Server: {server.cpu_us_per_request:,.1f} µs of CPU per {unit}, "
        f"{server.cpu_cores:.2f} cores, {server.memory_bytes / 2**20:,.0f} MiB at most; "
        f"longest stall {ms(server.stall_ms)}; {server.checkpoints} checkpoints."
    ]
    if result.generator_bottleneck:
        lines.append(
            f"The generator was the bottleneck: {result.generator_bottleneck}. The server may do "
            "more; use more --processes, or run the test from another machine."
        )
    return lines


def to_html(result: Result) -> str:
    """One file that needs no script and no network."""
    moments, name = result.timeline, result.series[0].name
    times = [moment.at_s for moment in moments]
    plots = [
        _plot("Throughput", times, {f"{name} a second": [m.per_second for m in moments]}),
        _plot(
            "Latency, ms",
            times,
            {"p50": [m.p50_ms for m in moments], "p99": [m.p99_ms for m in moments]},
        ),
        _plot("Server CPU", times, {"cores": [m.cpu_cores for m in moments]}),
        _plot("Server memory", times, {"MiB": [m.memory_bytes / 2**20 for m in moments]}),
    ]
    checks = [
        f"<li><b class={_mood(check.passed)}>{mark(check)}</b> {escape(check.text)}"
        for check in result.checks
    ]
    table = [_cells("th", COLUMNS), *(_cells("td", row) for row in rows(result))]
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width">',
            f"<title>Rankwire load test</title><style>{_STYLE}</style>",
            f"<h1 class={_mood(result.passed)}>{escape(headline(result))}</h1>",
            f"<ul>{''.join(checks)}</ul><table>{''.join(table)}</table>",
            *(f"<p>{escape(remark)}</p>" for remark in remarks(result)),
            f"<section>{''.join(plots)}</section></html>\n",
        ]
    )


def _mood(passed: bool) -> str:
    return "pass" if passed else "fail"


def _cells(tag: str, texts: Sequence[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(text)}</{tag}>' for text in texts)}</tr>"


def _plot(title: str, times: list[float], lines: dict[str, Sequence[float | None]]) -> str:
    highest = max((value or 0 for values in lines.values() for value in values), default=0) or 1
    y_step, x_step = _round_step(highest), _round_step(times[-1])
    y_max = y_step * math.ceil(highest / y_step)

    def x(at_s: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * at_s / times[-1], 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * value / y_max, 1)

    parts = []
    for value in (n * y_step for n in range(round(y_max / y_step) + 1)):
        parts.append(f'<line x1="{_LEFT}" x2="{_RIGHT}" y1="{y(value)}" y2="{y(value)}"/>')
        parts.append(
            f'<text x="{_LEFT - 6}" y="{y(value) + 4}" text-anchor="end">{value:,g}</text>'
        )
    for at_s in (n * x_step for n in range(int(times[-1] / x_step) + 1)):
        parts.append(
            f'<text x="{x(at_s)}" y="{_BOTTOM + 18}" text-anchor="middle">{at_s:g} s</text>'
        )
    legend = []
    for n, (label, values) in enumerate(lines.items()):
        points = [
            f"{x(at)},{y(value)}"
            for at, value in zip(times, values, strict=True)
            if value is not None
        ]
        parts.append(f'<polyline class="line{n}" points="{" ".join(points)}"/>')
        legend.append(f"<span class=line{n}>{escape(label)}</span>")
    return (
        f"<figure><figcaption>{title}: {', '.join(legend)}</figcaption>"
        f'<svg viewBox="0 0 470 215" role="img" aria-label="{title} over time">'
        f"{''.join(parts)}</svg></figure>"
    )


def _round_step(span: float) -> float:
    """1, 2 or 5 times a power of ten, for about four gridlines."""
    power = 10.0 ** math.floor(math.log10(span / 5))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= span / 5)
