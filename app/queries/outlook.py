"""Derived prices: the markets on sets and games, and the next points, games and set."""

from datetime import date

from pydantic import BaseModel, Field

from app.matches.match import Match
from app.queries.derived_markets import (
    LineView,
    SetCountView,
    SetScoreView,
    TotalGamesView,
    build_game_handicaps,
    build_score_views,
    build_set_handicaps,
    build_total_games_view,
    build_total_sets_views,
)
from app.queries.fields import ServerNumber
from app.queries.match_pricing import MatchPricing, ModelChoice
from models.domain.formatting import (
    ADVANCE_PROBABILITY_DESCRIPTION,
    CONTRIBUTION_LABELS,
    RATINGS_OUTDATED_DESCRIPTION,
)
from models.inplay.forecast import compute_opening_probability, get_inplay_model
from models.inplay.outlook import (
    ConditionalPrices,
    GameBranch,
    GameOutcome,
    Outlook,
    compute_outlook,
)
from models.parameters.store import ParameterStore
from models.tennis.formats import MatchFormat
from models.tennis.notation import format_score, parse_side
from models.tennis.scoring import get_match_winner
from models.tennis.types import Side, Status


class MatchOutlookRequest(MatchPricing):
    server: ServerNumber | None = Field(
        None,
        description="Who serves next, such as first in the match. It applies only while no source "
        "reports the server.",
    )


class ConditionalPricesView(BaseModel):
    chance: float = Field(
        description="The probability that player 1 wins this point or game.", examples=[0.64]
    )
    if_won: float = Field(description="Player 1's match probability if won.", examples=[0.83])
    if_lost: float = Field(description="Player 1's match probability if lost.", examples=[0.77])
    score_if_won: str = Field(examples=["6-4 3-2 40-15"])
    server_if_won: Side | None
    score_if_lost: str = Field(examples=["6-4 3-2 30-30"])
    server_if_lost: Side | None


class NextSetView(BaseModel):
    chance: float = Field(description="The probability that player 1 wins the current set.")
    if_won: float = Field(
        description="Player 1's match probability if the set is won, by any score.", examples=[0.9]
    )
    if_lost: float = Field(description="The same if it is lost.", examples=[0.42])


class ContributionView(BaseModel):
    name: str = Field(description=f"One of {', '.join(CONTRIBUTION_LABELS)}.", examples=["score"])
    label: str = Field(examples=["The score"])
    change: float = Field(description="The change in player 1's probability.", examples=[0.21])


class ServingView(BaseModel):
    expected: float = Field(description="The pre-match probability of winning a point on serve.")
    now: float = Field(description="The same probability, given the match so far.")
    points_won: int = Field(description="Observed serve points won.")
    points_played: int = Field(description="Observed serve points.")
    holds: int = Field(description="Service games won whose points were not observed.")
    breaks: int = Field(description="Service games lost whose points were not observed.")


class BranchView(BaseModel):
    winner: Side = Field(description="The winner of the game.")
    outcome: GameOutcome | None = Field(description="Null if the game's server is unknown.")
    chance: float = Field(description="The probability of `winner`, given that the game is played.")
    score: str = Field(examples=["6-4 4-2 0-0"])
    server: Side | None = Field(description="The server of the next point.")
    probability: float = Field(description="Player 1's match probability at `score`.")
    branches: list[BranchView] = Field(description="The outcomes of the following game.")


class OutlookView(BaseModel):
    """Probabilities are player 1's unless stated otherwise."""

    probability: float = Field(description="The match win probability.", examples=[0.81])
    low: float = Field(description="The lower quartile of the match win probability.")
    high: float = Field(description="The upper quartile of the match win probability.")
    advance_probability: float = Field(description=ADVANCE_PROBABILITY_DESCRIPTION)
    set: float = Field(description="The probability of winning the current set.", examples=[0.66])
    game: float = Field(description="The probability of winning the current game or tiebreak.")
    importance: float = Field(description="How much the next point can change `probability`.")
    next_point: ConditionalPricesView
    next_game: ConditionalPricesView
    next_set: NextSetView
    set_scores: list[SetScoreView] = Field(description="The final score in sets.")
    current_set_scores: list[SetScoreView] = Field(
        description="The current set's final score in games. A match tiebreak is 1-0 or 0-1."
    )
    set_handicap: list[LineView]
    game_handicap: list[LineView] = Field(description="The lines that are still undecided.")
    total_sets: list[SetCountView]
    total_games: TotalGamesView
    player_games: list[TotalGamesView] = Field(description="Player 1, then player 2.")
    tiebreak_probability: float = Field(
        description="The probability that any set has a tiebreak, including the sets already "
        "played. A match tiebreak does not count."
    )
    explanation: list[ContributionView] = Field(
        description="Contributions that sum to `probability` minus 0.5."
    )
    serving: list[ServingView] = Field(description="Player 1, then player 2.")
    tree: list[BranchView] = Field(description="All outcomes of the next three games.")


class MatchOutlook(BaseModel):
    id: str
    model: ModelChoice
    published: bool = Field(description="False for another model or a starting price.")
    opening: float = Field(description="This model's probability before the first point.")
    market_opening: float | None = Field(description="The opening that `model=market` uses.")
    ratings_outdated: bool = Field(description=RATINGS_OUTDATED_DESCRIPTION)
    last_played: list[date | None] = Field(description="Each player's last match in the ratings.")
    status: Status
    score: str = Field(examples=["6-4 3-2 30-15"])
    server: Side | None
    outlook: OutlookView | None = Field(
        description="Null if the match ended before its last point, for example by retirement."
    )


def build_match_outlook(
    match: Match, request: MatchOutlookRequest, parameter_store: ParameterStore
) -> MatchOutlook:
    state, status = match.play_state, match.tracker_state.status
    if state.server is None and not status.is_over:
        state = state._replace(server=parse_side(request.server, "server"))
    match_format = match.conditions.format
    prior = request.select_prior(match, parameter_store)
    outlook = None
    if not status.is_over or get_match_winner(state.score, match_format):
        model = get_inplay_model(prior, match_format, parameter_store)
        outlook = build_outlook_view(compute_outlook(model, state), match_format)
    return MatchOutlook(
        id=match.id,
        model=request.get_choice(match.model),
        published=prior is match.prior,
        market_opening=match.market.opening_probability,
        opening=compute_opening_probability(prior),
        ratings_outdated=match.has_outdated_ratings,
        last_played=[player.last_played for player in match.players],
        status=status,
        score=format_score(state.score, match_format),
        server=state.server,
        outlook=outlook,
    )


def build_outlook_view(outlook: Outlook, match_format: MatchFormat) -> OutlookView:
    distributions, (if_set_won, if_set_lost) = outlook.distributions, outlook.prices_after_set
    return OutlookView(
        **outlook.price._asdict(),
        advance_probability=outlook.advance_probability,
        set=outlook.set,
        game=outlook.game,
        importance=outlook.importance,
        next_point=_build_conditional_prices_view(outlook.next_point, match_format),
        next_game=_build_conditional_prices_view(outlook.next_game, match_format),
        next_set=NextSetView(chance=outlook.set, if_won=if_set_won, if_lost=if_set_lost),
        set_scores=build_score_views(distributions.set_scores),
        current_set_scores=build_score_views(distributions.current_set_scores),
        set_handicap=build_set_handicaps(distributions.set_margin, match_format),
        game_handicap=build_game_handicaps(distributions.game_margin),
        total_sets=build_total_sets_views(distributions.total_sets),
        total_games=build_total_games_view(distributions.total_games),
        player_games=[build_total_games_view(games) for games in distributions.player_games],
        tiebreak_probability=distributions.tiebreak_probability,
        explanation=[
            ContributionView(name=name, label=CONTRIBUTION_LABELS.get(name, name), change=change)
            for name, change in outlook.explanation.items()
        ],
        serving=[ServingView(**serving._asdict()) for serving in outlook.serving],
        tree=[_build_branch_view(branch, match_format) for branch in outlook.tree],
    )


def _build_conditional_prices_view(
    prices: ConditionalPrices, match_format: MatchFormat
) -> ConditionalPricesView:
    return ConditionalPricesView(
        chance=prices.probability,
        if_won=prices.if_won,
        if_lost=prices.if_lost,
        score_if_won=format_score(prices.state_if_won.score, match_format),
        server_if_won=prices.state_if_won.server,
        score_if_lost=format_score(prices.state_if_lost.score, match_format),
        server_if_lost=prices.state_if_lost.server,
    )


def _build_branch_view(branch: GameBranch, match_format: MatchFormat) -> BranchView:
    return BranchView(
        winner=branch.winner,
        outcome=branch.outcome,
        chance=branch.game_probability,
        score=format_score(branch.score, match_format),
        server=branch.server,
        probability=branch.match_probability,
        branches=[_build_branch_view(child, match_format) for child in branch.branches],
    )
