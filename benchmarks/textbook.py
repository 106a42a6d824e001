"""The baseline for prices: a memoised recursion over every score, with no cache across calls."""

from functools import cache

type Pair = tuple[int, int]


def compute_textbook_probability(serve1: float, serve2: float) -> float:
    """Return P(player 1 wins a best of three with tiebreaks), at 0-0 with player 1 serving."""
    point_probabilities = {True: serve1, False: 1 - serve2}

    @cache
    def solve_match_probability(
        sets: Pair, games: Pair, points: Pair, is_first_server: bool
    ) -> float:
        """`is_first_server` is True if player 1 served the first point of this game or tiebreak."""
        if max(sets) == 2:
            return float(sets[0] == 2)
        if max(games) == 7 or (max(games) == 6 and min(games) < 5):
            return solve_match_probability(
                _increment_count(sets, games[0] > games[1]), (0, 0), (0, 0), is_first_server
            )
        is_tiebreak = games == (6, 6)
        target = 7 if is_tiebreak else 4

        def solve_after_game(won: bool) -> float:
            return solve_match_probability(
                sets, _increment_count(games, won), (0, 0), not is_first_server
            )

        if max(points) == target:
            return solve_after_game(points[0] > points[1])
        is_serving = (
            is_first_server if not is_tiebreak or sum(points) % 4 in (0, 3) else not is_first_server
        )
        first = point_probabilities[is_serving]
        if points == (target - 1, target - 1):
            second = point_probabilities[is_serving != is_tiebreak]
            win_from_deuce = first * second / (first * second + (1 - first) * (1 - second))
            return win_from_deuce * solve_after_game(True) + (
                1 - win_from_deuce
            ) * solve_after_game(False)
        won, lost = (
            solve_match_probability(sets, games, _increment_count(points, is_won), is_first_server)
            for is_won in (True, False)
        )
        return first * won + (1 - first) * lost

    return solve_match_probability((0, 0), (0, 0), (0, 0), True)


def _increment_count(counts: Pair, first_won: bool) -> Pair:
    return counts[0] + first_won, counts[1] + (not first_won)
