"""Shows the memory that a run will need."""

from typing import TYPE_CHECKING

from sprat._cli import terminal, units

if TYPE_CHECKING:
    from sprat._core import Memory


def show_memory(memory: "Memory", threads: int, backends: set[str]) -> None:
    rows = [
        ("weights", memory["weight_bytes"], ""),
        ("tables", memory["table_bytes"], "the pages of one run's rows, if those are scattered"),
        ("arena", memory["arena_bytes"], "with the kernels' scratch"),
        ("inputs", memory["input_bytes"], ""),
        ("outputs", memory["output_bytes"], ""),
        ("state", memory["state_bytes"], ""),
        ("device weights", memory["device_weight_bytes"], ""),
        ("device arena", memory["device_work_bytes"], "with the buffers for transfers"),
        ("bookkeeping", memory["bookkeeping_bytes"], "an estimate"),
    ]
    rows = [row for row in rows if row[1] or (row[0] == "tables" and memory["whole_table_bytes"])]
    why_more = memory["why_more"]
    rows.append(("at least" if why_more else "total", memory["total_bytes"], ""))
    if unread := memory["whole_table_bytes"] - memory["table_bytes"]:
        when = "after many runs, or at once on huge pages"
        rows.append(("with whole tables", memory["total_bytes"] + unread, when))
    terminal.heading(f"Memory of a run ({units.counted(threads, 'thread')})")
    terminal.table([[name, units.byte_size(size), note] for name, size, note in rows], right=[1])
    if why_more:
        advice = "; see --size" if why_more.startswith("the input ") else ""
        terminal.say(f"  A run may need more, since {why_more}{advice}.")
    for name in sorted(backends - {"cpu", "reference"}):
        terminal.say(f"  What the driver of {name} takes for itself is not counted.")
