"""Messages in R's spelling."""

import re

# For each pattern in Python's spelling, R's.
_SPELLINGS = {
    r"\b(np\.)?True_?\b": "TRUE",
    r"\b(np\.)?False_?\b": "FALSE",
    r"\bNone(Type)?\b": "NULL",
    r"<NA>|\bnan\b": "NA",
    r"\binf\b": "Inf",
    r"\ba score from (cs|confsets)\.scores\b": "a score such as score_knn()",
    r"\b(cs|confsets)\.distributions\.(\w+)": r"distribution_\2()",
    r"\bscipy\.stats\.gamma\(2\)": 'distribution_scipy("gamma", a = 2)',
    r"\bsuch as ([A-Z]\w+)\(\)": r'such as sklearn_model("\1")',
    r"\b((cs|confsets)\.)?scores\.(?=\w+\()": "score_",
    r"(?<= )\.(?=state\b)": "$",
    r"\bchoose one with alpha=$": "choose one with alpha =, or give its coverage as level =",
    r", a numpy Generator": "",
    r"; pass (\w+)\.loc\[.*": r"; put its rows in the same order, or remove its names",
    r"a list, an array or a frame": "a vector, a matrix or a data frame",
    r"\b(an? )?ndarray\b": "a matrix",
    r"\b(a )?DataFrame\b": "a data frame",
    r"\b(a )?(Series|Categorical|ArrowStringArray)\b": "a vector",
    r"\b(?:(?<=not )|(?<=not a )|(?<=be a )|(?<=returned ))(dict|tuple)\b": "list",
    r"\b(?:(?<=not )|(?<=not a )|(?<=be a ))(int|float)\b": "number",
    r"\b(?:(?<=not )|(?<=not a )|(?<=be a ))str\b": "text",
    r"\b(?:(?<=not )|(?<=not a )|(?<=be a ))bool\b": "logical",
    r"\b(a )?RFunction\b": "a function",
    r" of shape \((\d+),\)": r" of length \1",
    r"\bnp\.(?:float|int)\d+\((.+?)(?:\.0)?\)": r"\1",
    r"\bshape \((\d+),\)": r"\1 values",
    r"of X and y that returns a function of X": "that trains one, as in function(data) lm(y ~ x, data)",
    r"\bthe Surv value, not a number": (
        'censored times; only prediction_intervals(side = "lower") takes them, as its response'
    ),
    r" and type \S+$": "",
    r"\bthe difftime value, not a number": 'a difftime; choose its units, as in as.numeric(x, "hours")',
}
_QUOTED = r"(?<!\w)'[^']*'" + r'|"[^"]*"'
_ITEM = rf"(?:{_QUOTED}|[-+\w.<>]+)"
# A list or an array as Python prints it.
_LIST = rf"(?<= )(array\()?\[(?P<items> *{_ITEM}(?: *,\s+{_ITEM})* *|)\](?(1)(?:, dtype=\w+)?\))"
# These come first, since they hold quotes.
_PHRASES = {
    r"\{'(\w+)': cs\.(\w+)\}": r"list(\1 = \2)",
    r"\{'(\w+)': (\d+)\}": r"c(\1 = \2)",
    r"nan_policy=['\"]omit['\"]": "na.rm = TRUE",
    r"(holds the text .*, not a number)$": r"\1; if it holds categories, use factor()",
    r"the Timestamp Timestamp\([^()]*\)": "a date or time",
    r"\b(?:np\.str_|Timestamp)\(('[^']*')[^()]*\)": r"\1",
}


def for_r(message: str) -> str:
    """Quoted text is the user's own, and is left alone."""
    for pattern, spelling in _PHRASES.items():
        message = re.sub(pattern, spelling, message)
    message = re.sub(f"{_LIST}|{_QUOTED}", _as_vector, message)
    pieces = re.split(f"({_QUOTED})", message)
    unquoted = slice(0, None, 2)
    for pattern, spelling in _SPELLINGS.items():
        pieces[unquoted] = [re.sub(pattern, spelling, piece) for piece in pieces[unquoted]]
    return "".join(pieces)


def _as_vector(match: re.Match[str]) -> str:
    return match[0] if match["items"] is None else f"c({match['items'].strip()})"
