"""The texts that describe a match outside its page: in a link preview, an embed or an image."""

from typing import NamedTuple

from app.matches.summary import MatchSummaryView
from app.matches.views import MatchView
from app.web.pages.charts import escape_label
from app.web.pages.formatting import format_date, format_round, get_short_names
from app.web.pages.match_chart import format_set_score
from models.tennis.types import Status

CREDIT = (
    "Ratings from the results of TennisMyLife, Valuebetennis (CC BY 4.0) "
    "and Jeff Sackmann / Tennis Abstract (CC BY-NC-SA 4.0)"
)


class MatchCaption(NamedTuple):
    """Plain text that no point changes. A link preview is cached, so it has no live price."""

    title: str
    description: str
    """The round, the date and, once the match is over, its result."""

    def build_image_labels(self, match: MatchView, pricing_description: str) -> dict[str, str]:
        """Return the escaped labels that `charts.js` adds to a saved chart."""
        parts = [self.description]
        if match.stale:
            parts.append("Stale score")
        if match.ratings_outdated:
            parts.append(f"Old ratings, of {format_date(match.ratings_as_of)}")
        labels = {
            "title": self.title,
            "subtitle": " · ".join(parts),
            "credit": f"Win probability by Netcord: {pricing_description}. {CREDIT}",
        }
        return {name: escape_label(text) for name, text in labels.items()}


def build_match_caption(match: MatchView, summary: MatchSummaryView) -> MatchCaption:
    title = f"{' v '.join(player.name for player in match.players)} · {match.tournament}"
    parts = (
        format_round(match.round),
        format_date(match.starts_at),
        _format_result(match, summary) if match.status.is_over else "",
    )
    return MatchCaption(
        title=f"{title} ({match.origin})" if match.simulated else title,
        description=" · ".join(filter(None, parts)),
    )


def _format_result(match: MatchView, summary: MatchSummaryView) -> str:
    """Return the result, with the winner's games first."""
    if match.winner is None:
        return "No result"
    names = get_short_names(*(player.name for player in match.players))
    points_by_number = {end.number: end.tiebreak_points for end in summary.sets}
    scores = (
        format_set_score(games if match.winner == 1 else games[::-1], points_by_number.get(number))
        for number, games in enumerate(match.scoreboard.sets, 1)
    )
    ending = {
        Status.RETIRED: [f"({names[2 - match.winner]} retired)"],
        Status.WALKOVER: ["by walkover"],
    }
    return " ".join([names[match.winner - 1], "won", *scores, *ending.get(match.status, [])])
