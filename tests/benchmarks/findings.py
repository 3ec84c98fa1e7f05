"""How often a report's findings are right. Takes a number of tables, and names of backends.

The number may have a first seed after it, as in 40:10000, and a name a target, as in gam:rare.
"""

import sys

import pandas as pd

import explainer_core as ex
from tests.known_truths import SERVED, TASKS, findings_only, verdicts

#: For each column: the truth, the verdict, and the least and the most that its rate may be.
GOALS = {
    "Noise: any claim": ("noise", "any", 0, 0.05),
    "All three causes": ("additive", "all_found", 0.9, 1),
    "A false driver": ("additive", "false", 0, 0.1),
    "A false interaction": ("additive", "interaction", 0, 0.1),
    "A planted one": ("interaction", "planted", 0.9, 1),
}


def main(seeds, backends):
    registry, is_met = findings_only(), True
    print(f"| Backend | Target | {' | '.join(GOALS)} |\n{'| --- ' * (len(GOALS) + 2)}|")
    for name, backend in ex.Registry().backends.items():
        has_trees = ex.plugin.TREES in backend.provides
        for task in TASKS:
            is_wanted = not backends or {name, f"{name}:{task}"} & set(backends)
            if not is_wanted or SERVED[task] not in backend.tasks:
                continue
            rates = {
                truth: pd.DataFrame(
                    [verdicts(name, task, truth, seed, registry) for seed in seeds]
                ).mean()
                for truth in ("noise", "additive", *["interaction"][:has_trees])
            }
            cells = []
            for truth, verdict, least, most in GOALS.values():
                rate = rates[truth][verdict] if truth in rates else None
                is_met &= (holds := rate is None or least <= rate <= most)
                cells.append("" if rate is None else f"{rate:.0%}{'' if holds else ', missed'}")
            print(f"| `{name}` | {task} | {' | '.join(cells)} |", flush=True)
    return is_met


if __name__ == "__main__":
    count, _, first = (sys.argv[1] if sys.argv[1:] else "100").partition(":")
    sys.exit(not main(range(int(first or 0), int(first or 0) + int(count)), sys.argv[2:]))
