"""Draws of rated players, and their wikitext."""

from models.tournament.draw import count_rounds

ATP_NAMES = (
    "Jannik Sinner", "Tommy Paul", "Casper Ruud", "Taylor Fritz",
    "Alexander Zverev", "Ben Shelton", "Holger Rune", "Carlos Alcaraz",
)  # fmt: skip


def render_wikitext(names, rounds_won=None, event="Chengdu Open", year=2026):
    """Return a page with two sections and finals. `rounds_won` maps a name to its win count.

    A name may be `Bye` or `Qualifier`.
    """
    rounds_won, half_size = rounds_won or {}, len(names) // 2
    has_bye = {name: names[index ^ 1] == "Bye" for index, name in enumerate(names)}

    def render_boxes(players, round_index, label):
        lines = []
        for position, name in enumerate(players):
            wins = max(rounds_won.get(name, 0), has_bye[name])
            if name == "Bye" or wins < round_index or (has_bye[name] and round_index == 0):
                continue
            row = (position >> round_index) + 1
            team = "{{flagicon|}}" + ("" if name == "Qualifier" else f" [[{name} (tennis)|{name}]]")
            lines.append(f"| RD{label}-seed{row:02}={'Q' if name == 'Qualifier' else ''}")
            lines.append(
                f"| RD{label}-team{row:02}=" + (f"'''{team}'''" if wins > round_index else team)
            )
        return lines

    round_count = count_rounds(len(names))
    lines = [f"{{{{Infobox tennis tournament event|{year}|{event}|", "}}", "==Draw=="]
    lines.append("{{4TeamBracket-Tennis3")
    lines += render_boxes(names, round_count - 2, 1) if round_count > 3 else []
    lines += [*render_boxes(names, round_count - 1, 2), "}}"]
    for half in (names[:half_size], names[half_size:]):
        lines.append(f"{{{{{half_size}TeamBracket-Compact-Tennis3-Byes")
        for round_index in range(round_count - 1):
            lines += render_boxes(half, round_index, round_index + 1)
        lines.append("}}")
    return "\n".join([*lines, "==References=="])
