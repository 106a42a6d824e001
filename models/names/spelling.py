"""Tokenization, transliteration and order-independent alignment of names."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import permutations
from typing import NamedTuple

from anyascii import anyascii

from models.domain.observation import Competitor
from models.names.alternative_names import GIVEN_NAME_GROUPS

MAX_NAME_LENGTH = 200
MAX_NAME_WORDS = 10
MAX_JOINED_WORDS = 4
# In shorter words, the letters that transliteration merges are distinctive: Yi and Ji, Yue and Yu.
MIN_TRANSLITERATED_LENGTH = 5
MIN_NICKNAME_LENGTH = 3
MIN_MISSPELLING_LENGTH = 6
MIN_MISSPELLING_SIMILARITY = 0.8

_NICKNAME_PAIRS = frozenset(pair for group in GIVEN_NAME_GROUPS for pair in permutations(group, 2))
# A seed, an entry code or a country: [1], (WC), (ITA), (3/WC). A birth year is not an annotation.
_ANNOTATION_PATTERN = re.compile(r"[(\[](?:\W?\b(?:\d{1,2}|[A-Za-z]{1,3})\b\W?){1,3}?[)\]]")
_TRAILING_INITIALS_PATTERN = re.compile(
    r"(.*?[^\W\d]{2}) +((?:(?![JS]r\.)[^\W\d]{1,3}\.[ -]?|[^\W\d](?:[ -]|$))+)"
)
_WORD_PATTERN = re.compile(r"[a-z0-9]+")
_WORD_AND_PERIOD_PATTERN = re.compile(rf"({_WORD_PATTERN.pattern})(\.?)")
_SUFFIXES = frozenset({"jr", "sr", "ii", "iii"})
_PARTICLES = frozenset(
    {"al", "da", "de", "del", "der", "di", "dos", "el", "la", "le", "van", "von"}
)
_JOINED_INITIALS_PATTERN = re.compile(r"[^aeiouy\d]{2}")
_LETTER_BY_DIGRAPH = {
    "ae": "a", "oe": "o", "ue": "u", "ks": "x", "ph": "f", "kh": "h", "ck": "k", "iu": "u",
}  # fmt: skip
_DIGRAPH_PATTERN = re.compile("|".join(_LETTER_BY_DIGRAPH))
_EQUIVALENT_LETTERS = str.maketrans("yjw", "iiv")
_REPEATED_LETTER_PATTERN = re.compile(r"([^ ])(?=\1)")
_CYRILLIC_E_PATTERN = re.compile("([ aeou])ie")


class NameToken(NamedTuple):
    text: str
    is_abbreviated: bool
    """True for an initial or a prefix, such as the `Ka.` of `Pliskova Ka.`."""


class TokenSpan(NamedTuple):
    """Adjacent tokens joined into one, so that Soon Woo matches Soonwoo."""

    phonetic_key: str
    indexes: frozenset[int]


class ParsedName(NamedTuple):
    tokens: tuple[NameToken, ...]
    spans: tuple[TokenSpan, ...]
    """Sorted by length, shortest first."""


class NameAlignment(NamedTuple):
    """How a query aligns with a known name. The sets contain token indexes of the known name."""

    matched: frozenset[int]
    """Tokens that both names have in full."""
    abbreviated: frozenset[int]
    """Tokens that either name abbreviates."""
    varied: frozenset[int]
    """Tokens that match as a prefix or a misspelling."""
    nicknamed: frozenset[int]
    """Tokens that match as a listed nickname."""
    omitted: frozenset[int]
    """Tokens that the query lacks."""
    extra_tokens: tuple[NameToken, ...]
    """Tokens that only the query has."""


def _normalize_text(text: str) -> str:
    return anyascii(text[:MAX_NAME_LENGTH]).lower().replace("'", "").replace("`", "")


def tokenize_name(text: str) -> tuple[str, ...]:
    """Return the words of a player or event name, in lower-case ASCII."""
    return tuple(_WORD_PATTERN.findall(_normalize_text(text)))


def remove_annotations(text: str) -> str:
    """Return `text` without seeds, entry codes and countries in brackets."""
    return " ".join(_ANNOTATION_PATTERN.sub(" ", text[:MAX_NAME_LENGTH]).split())


def format_given_name_first(text: str) -> str:
    """Rewrite `Sinner, Jannik [1]` as `Jannik Sinner`, and `Sinner J.` as `J. Sinner`."""
    name = remove_annotations(text) or text
    surname, _, given_names = (part.strip() for part in name.partition(","))
    if given_names and given_names.lower().rstrip(".") not in _SUFFIXES:
        return f"{given_names} {surname}".strip()
    if match := _TRAILING_INITIALS_PATTERN.fullmatch(name):
        return f"{match[2]} {match[1]}"
    return name


@lru_cache(maxsize=8192)
def has_full_given_name(name: str) -> bool:
    """Return True if `name`, given name first, has several words and starts with no initial."""
    tokens = _split_tokens(name)
    return len(tokens) > 1 and not tokens[0].is_abbreviated


@lru_cache(maxsize=8192)
def get_phonetic_key(word: str) -> str:
    """Return a key shared by common transliterations: Daria and Darya, Moller and Moeller."""
    return compute_phonetic_keys([word])[0]


def compute_phonetic_keys(words: Sequence[str]) -> list[str]:
    """Return the key of each normalised word. Each rule is applied once, to all the words."""
    # Đoković is transliterated as Dokovic, Djokovic or Djokovich.
    text = " ".join(["", *words, ""]).replace("dj", "d").replace("ich ", "ic ")
    # The Cyrillic e is also written ye at the start of a word and after a vowel: Yelena, Andreyeva.
    text = _CYRILLIC_E_PATTERN.sub(r"\1e", text.translate(_EQUIVALENT_LETTERS))
    text = _DIGRAPH_PATTERN.sub(lambda digraph: _LETTER_BY_DIGRAPH[digraph[0]], text)
    keys = _REPEATED_LETTER_PATTERN.sub("", text).replace("ander", "andr").split(" ")[1:-1]
    return [
        word if len(word) < MIN_TRANSLITERATED_LENGTH else key
        for word, key in zip(words, keys, strict=True)
    ]


@lru_cache(maxsize=8192)
def parse_name(text: str) -> ParsedName:
    tokens = _split_tokens(text)
    return ParsedName(tuple(tokens), _build_spans(tokens))


def _split_tokens(text: str) -> list[NameToken]:
    tokens: list[NameToken] = []
    for word, period in _WORD_AND_PERIOD_PATTERN.findall(_normalize_text(remove_annotations(text))):
        if word in _SUFFIXES:
            continue
        if _JOINED_INITIALS_PATTERN.fullmatch(word) and not period and word != "ng":
            tokens += [NameToken(letter, is_abbreviated=True) for letter in word]
        else:
            tokens.append(NameToken(word, is_abbreviated=len(word) == 1 or bool(period)))
    return tokens[:MAX_NAME_WORDS]


def _build_spans(tokens: list[NameToken]) -> tuple[TokenSpan, ...]:
    spans = []
    for length in range(1, MAX_JOINED_WORDS + 1):
        for start in range(len(tokens) - length + 1):
            window = tokens[start : start + length]
            # A single O or D may start a surname written without its apostrophe: O Connell.
            has_particle = length > 1 and window[0].text in ("o", "d")
            if not any(token.is_abbreviated for token in window[1 if has_particle else 0 :]):
                key = get_phonetic_key("".join(token.text for token in window))
                spans.append(TokenSpan(key, frozenset(range(start, start + length))))
    return tuple(spans)


def align_names(query: ParsedName, known: ParsedName) -> NameAlignment | None:
    """Return None if the names share no full token, or if each has a token that the other lacks."""
    unmatched_query = set(range(len(query.tokens)))
    unmatched_known = set(range(len(known.tokens)))
    matched: set[int] = set()
    for query_span in query.spans:
        for known_span in known.spans:
            if (
                query_span.phonetic_key == known_span.phonetic_key
                and query_span.indexes <= unmatched_query
                and known_span.indexes <= unmatched_known
            ):
                unmatched_query -= query_span.indexes
                unmatched_known -= known_span.indexes
                matched |= known_span.indexes
    if not matched:
        return None
    abbreviated: set[int] = set()
    varied: set[int] = set()
    nicknamed: set[int] = set()
    for is_match, indexes in (
        (_is_abbreviation, abbreviated),
        (_is_nickname, nicknamed),
        (_is_variant, varied),
    ):
        for query_index in sorted(unmatched_query):
            for known_index in sorted(unmatched_known):
                if is_match(query.tokens[query_index], known.tokens[known_index]):
                    unmatched_query.remove(query_index)
                    unmatched_known.remove(known_index)
                    indexes.add(known_index)
                    break
    if unmatched_query and unmatched_known:
        return None
    return NameAlignment(
        frozenset(matched),
        frozenset(abbreviated),
        frozenset(varied),
        frozenset(nicknamed),
        frozenset(unmatched_known),
        tuple(query.tokens[index] for index in sorted(unmatched_query)),
    )


def _is_abbreviation(first: NameToken, second: NameToken) -> bool:
    """Return True if either token abbreviates the other."""
    return (first.is_abbreviated and second.text.startswith(first.text)) or (
        second.is_abbreviated and first.text.startswith(second.text)
    )


def is_nickname(word: str, other_word: str) -> bool:
    """Return True if two normalised words are listed as forms of one given name."""
    return (word, other_word) in _NICKNAME_PAIRS


def _is_nickname(first: NameToken, second: NameToken) -> bool:
    return is_nickname(first.text, second.text)


def _is_variant(first: NameToken, second: NameToken) -> bool:
    """Return True if one token is a prefix or a misspelling of the other."""
    if first.is_abbreviated or second.is_abbreviated:
        return False
    shorter, longer = sorted((first.text, second.text), key=len)
    if longer.startswith(shorter):
        return len(shorter) >= MIN_NICKNAME_LENGTH
    # A different last letter indicates a different name: Andrej and Andres.
    if len(shorter) < MIN_MISSPELLING_LENGTH or shorter[:-1] == longer[:-1]:
        return False
    from rapidfuzz.distance import Indel  # Deferred: a correctly spelled name does not need it.

    similarity = Indel.normalized_similarity(get_phonetic_key(shorter), get_phonetic_key(longer))
    return similarity >= MIN_MISSPELLING_SIMILARITY


@lru_cache(maxsize=16384)
def _has_alignment(first: str, second: str) -> bool:
    return align_names(parse_name(first), parse_name(second)) is not None


@lru_cache(maxsize=16384)
def has_surname_of(text: str, known_name: str) -> bool:
    """Return True if `text` has a word of `known_name` other than its first given name.

    This test is weak: use it only with other evidence, such as the same opponent and date.
    """
    keys = {span.phonetic_key for span in parse_name(text).spans}
    return _has_alignment(text, known_name) or any(
        span.phonetic_key in keys and 0 not in span.indexes and span.phonetic_key not in _PARTICLES
        for span in parse_name(known_name).spans
    )


def has_initial_of(text: str, known_name: str) -> bool:
    """Return True if `text` has the first given name of `known_name`, or its initial."""
    tokens = parse_name(format_given_name_first(text)).tokens
    known_tokens = parse_name(known_name).tokens
    if len(tokens) <= 1 or not known_tokens:
        return False
    return tokens[0] == known_tokens[0] or _is_abbreviation(tokens[0], known_tokens[0])


def get_fullest_name(competitor: Competitor) -> str:
    """Return `full_name`, or `name` if the two conflict, as with an outdated URL slug."""
    name, full_name = competitor.name, competitor.full_name
    return full_name if full_name and _has_alignment(name, full_name) else name


def is_same_person(first: Competitor, second: Competitor) -> bool:
    """Return True if the two spellings can denote one person.

    A bare surname matches, so the result is reliable only if the opponents match too.
    """
    return _has_alignment(get_fullest_name(first), get_fullest_name(second))
