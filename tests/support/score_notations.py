"""Render a legal score in a random supported notation."""

from models.tennis.notation import format_points
from models.tennis.scoring import get_match_winner

EXTRA_TOKENS = (" 2-1", "(0-6)", " (30-15)", " [3-2]", "(5)", " 15-0", " 40", " x", "*", " ret 1-0")

_PAIR_SEPARATORS = (
    "-",
    ":",
    "/",
    " - ",
    "\N{EN DASH}",
    "\N{MINUS SIGN}",
    "\N{NON-BREAKING HYPHEN}",
)
_SET_SEPARATORS = (" ", ", ", ",", "; ", "\N{NO-BREAK SPACE}", " | ")
_SUPERSCRIPT_DIGITS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def render_score(score, match_format, rng):
    dash = rng.choice(_PAIR_SEPARATORS)
    tokens = [
        _render_set(games, match_format.get_set_rule(index), dash, rng)
        for index, games in enumerate(score.sets)
    ]
    if not get_match_winner(score, match_format):
        labels = [
            rng.choice(("AD", "A", "Adv", "ad")) if label == "AD" else label
            for label in format_points(score, match_format)
        ]
        if labels[0] == labels[1]:
            labels[1] = rng.choice((labels[1], "all"))
        template = rng.choice((" {}", " ({})", "({})", " [{}]"))
        tokens.append(dash.join(map(str, score.games)) + template.format(dash.join(labels)))
    return rng.choice(_SET_SEPARATORS).join(tokens)


def _render_set(games, rule, dash, rng):
    text = dash.join(map(str, games))
    if rule.is_match_tiebreak:
        return rng.choice(("[{}]", "[[{}]]")).format(text)
    if min(games) != rule.tiebreak_at:
        return text
    loser_points = rng.randrange(12)
    points = max(rule.tiebreak_to, loser_points + 2), loser_points
    first, second = points if games[0] > games[1] else points[::-1]
    return rng.choice(
        (
            text,
            f"{text}({loser_points})",
            f"{text} ({loser_points})",
            f"{text}[{loser_points}]",
            f"{text}({first}{dash}{second})",
            f"{text} ({first}{dash}{second})",
            f"{games[0]}({first}){dash}{games[1]}({second})",
            text + str(loser_points).translate(_SUPERSCRIPT_DIGITS),
        )
    )
