from tests.support.results_files import ARVO, BRUNO, CYRIL, DARIO, build_row, clean_rows


def test_undated_group_is_ordered_by_matchday_not_by_match_number():
    matchdays = [
        [(DARIO, ARVO), (BRUNO, CYRIL)],
        [(BRUNO, DARIO), (ARVO, CYRIL)],
        [(ARVO, BRUNO), (CYRIL, DARIO)],
    ]
    pairs = sorted(pair for matchday in matchdays for pair in matchday)
    fields = {"round": "RR", "tourney_level": "F", "tourney_name": "Tour Finals"}
    rows = [build_row(*pair, match_num=index, **fields) for index, pair in enumerate(pairs, 1)]
    ranks = [(result.winner_rank, result.loser_rank) for result in clean_rows(rows).results]
    assert [set(ranks[index : index + 2]) for index in (0, 2, 4)] == [
        {(winner.rank, loser.rank) for winner, loser in matchday} for matchday in matchdays
    ]
