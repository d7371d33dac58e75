"""The table of `fuzzy-teach bench`."""

from typing import Any

from .sheets import Sheet


def speeds_sheet(measured: dict[str, Any]) -> Sheet:
    rows = measured["workloads"]

    def column(name: str, form: str, unit: float = 1) -> list[str]:
        return [format(row[name] / unit, form) for row in rows.values()]

    memory = "process" if measured["hardware"]["platform"] == "cpu" else "device"
    return Sheet(
        {"workload": [f"{name}: {row['about']}" for name, row in rows.items()]},
        {
            "runs": column("runs", ",.0f"),
            "student-steps\nper second": column("student_steps_per_second", ".3g"),
            "compiling,\nseconds": column("compile_seconds", ".1f"),
            f"peak {memory}\nmemory, GB": column("peak_memory_bytes", ".2f", 1e9),
        },
    )


def speeds_note(measured: dict[str, Any]) -> str:
    hardware, method = measured["hardware"], measured["method"]
    host = f"{hardware['cores']} core(s) of {hardware['processor']}"
    device = host if hardware["platform"] == "cpu" else f"one {hardware['device']} and {host}"
    versions = ", ".join(f"{name} {number}" for name, number in measured["versions"].items())
    return (
        f"Measured on {device}, with {versions}.\nEach is the median of {method['repeats']} calls "
        f"of {method['steps']} steps at d = {method['dim']} in {method['precision']}."
    )
