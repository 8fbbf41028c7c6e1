"""The platforms' export formats, and the layouts of a plain table."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from cj_adapters.exports.vocabulary import ROLES
from cj_plugin.errors import UserError
from cj_plugin.io.tables import normalize_header
from cj_plugin.localization.messages import defer_gettext

PLAIN = "plain table"
WINNER_AND_LOSER = ("winner", "loser")
PAIR_AND_CHOICE = ("first", "second", "choice")
PAIR_AND_RESULT = ("first", "second", "result")
PAIR_AND_WINS = ("first", "second", "first_wins", "second_wins")
_LAYOUTS = WINNER_AND_LOSER, PAIR_AND_CHOICE, PAIR_AND_RESULT, PAIR_AND_WINS


@dataclass(frozen=True)
class ExportFormat:
    """A platform's headers, where they differ from a plain table's."""

    platform: str
    required_columns: tuple[str, ...]
    headers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    signature_columns: tuple[str, ...] = ()
    """Headers that distinguish this platform's file from a plain table."""
    harmless_prefixes: tuple[str, ...] = ()
    """The starts of the normalized headers that have no bearing on the judgments."""
    allows_duplicate_headers: bool = False
    """Whether a header may occur twice, in which case the last column is used."""
    has_ambiguous_names: bool = False
    """Whether different submissions can have the same name."""
    caveat: str = ""

    @property
    def has_integer_times(self) -> bool:
        """Whether times are integers, as in platforms' exports, so a separator marks thousands."""
        return self.platform != PLAIN

    def get_headers(self, role: str) -> tuple[str, ...]:
        """Return the accepted headers of the column for `role`."""
        return self.headers.get(role, ROLES.get(role, ()))

    def list_required_keys(self) -> list[set[str]]:
        """Return the accepted normalized headers of each column that this format must have."""
        columns = [
            *(self.get_headers(role) for role in self.required_columns),
            *((header,) for header in self.signature_columns),
        ]
        # A header of only punctuation would match every empty cell.
        return [set(map(normalize_header, headers)) - {""} for headers in columns]

    def is_header(self, keys: Sequence[str]) -> bool:
        """Return whether `keys`, a row's normalized cells, are this format's header."""
        return all(names.intersection(keys) for names in self.list_required_keys())


_MOODLE_CAVEAT = defer_gettext(
    "Moodle's download can include judges and work that the teacher excluded, and does not mark "
    "them, so they count here. Use --exclude-judge for a judge, and delete the rows of such work."
)
COMPROVED = ExportFormat(
    "Comproved",
    WINNER_AND_LOSER,
    {
        "winner": ("Better product",),
        "loser": ("Lesser product",),
        "judge": ("Assessor name", "Assessor email"),
        "email": ("Assessor email",),
        "seconds": ("Compare time",),
    },
)
EXPORT_FORMATS = (
    COMPROVED,
    ExportFormat(
        "No More Marking",
        WINNER_AND_LOSER,
        {"winner": ("chosen",), "loser": ("notChosen",), "milliseconds": ("timeTaken",)},
        signature_columns=("timeTaken",),
    ),
    ExportFormat(
        "D-PAC",
        PAIR_AND_CHOICE,
        {
            "first": ("representation A",),
            "second": ("representation B",),
            "choice": ("Selected representation",),
            "left": ("representation A",),
            "seconds": ("Select best duration",),
        },
        harmless_prefixes=("comparison", "comparative", "completed", "select", "pass", "pros"),
        has_ambiguous_names=True,
    ),
    ExportFormat(
        "Moodle",
        WINNER_AND_LOSER,
        {"winner": ("won",), "loser": ("lost",), "judge": (*ROLES["judge"], "submissionid")},
        signature_columns=("submissionid",),
        harmless_prefixes=("submissionid",),
        caveat=_MOODLE_CAVEAT,
    ),
    *(
        ExportFormat(
            "Moodle",
            WINNER_AND_LOSER,
            {
                "winner": (f"Winning submission{suffix}",),
                "loser": (f"Losing submission{suffix}", f"Loosing submission{suffix}"),
                "judge": ("Full name", "First name / Last name", "First name / Surname", "Judge"),
                "seconds": ("Time spent", "Time taken"),
            },
            allows_duplicate_headers=True,  # the author's name, and then the submission id
            caveat=_MOODLE_CAVEAT,
        )
        for suffix in (" id", "")
    ),
    ExportFormat(
        "Gavel",
        WINNER_AND_LOSER,
        {"winner": ("Winner ID",), "loser": ("Loser ID",)},
        signature_columns=("Annotator ID",),
    ),
    ExportFormat(
        "ComPAIR",
        PAIR_AND_CHOICE,
        {"first": ("Answer 1",), "second": ("Answer 2",), "judge": ("User Id",)},
        signature_columns=("User Id", "Criterion"),
        harmless_prefixes=("score", "criterionid"),
    ),
    *(ExportFormat(PLAIN, layout) for layout in _LAYOUTS),
)


def build_formats(column_overrides: Mapping[str, str]) -> list[ExportFormat]:
    """Return the candidate formats, with `column_overrides` (role to header) applied.

    An empty header leaves the role without a column.
    """
    if unknown := column_overrides.keys() - ROLES.keys():
        roles = ", ".join([*ROLES, "ignore"])
        raise UserError(f"--column has no role {min(unknown)!r}; use one of {roles}.")
    overrides = {role: (name,) if name else () for role, name in column_overrides.items()}
    # `result` is also an optional column beside a winner and a loser.
    layout_roles = overrides.keys() & set().union(*_LAYOUTS)
    layouts = [
        layout
        for layout in _LAYOUTS
        if layout_roles <= {*layout, *(("result",) if layout == WINNER_AND_LOSER else ())}
    ]
    if not layouts:
        raise UserError(
            f"--column: {', '.join(sorted(layout_roles))} do not go together. Name "
            f"{'; or '.join(', '.join(layout) for layout in _LAYOUTS)}."
        )
    return [
        replace(export_format, headers={**export_format.headers, **overrides})
        for export_format in EXPORT_FORMATS
        if export_format.required_columns in layouts
        and (export_format.platform == PLAIN or layout_roles <= {"result"})
    ]


def build_header_predicate(
    export_formats: Sequence[ExportFormat], ignored_keys: Iterable[str]
) -> Callable[[Sequence[str]], bool]:
    """Return a predicate for any header of `export_formats`, without the columns `ignored_keys`.

    It is quick enough to call on every row.
    """
    header_keys = frozenset[str]().union(
        *(keys for export_format in export_formats for keys in export_format.list_required_keys())
    )
    header_keys = header_keys.difference(ignored_keys)

    @cache
    def has_format(keys: frozenset[str]) -> bool:
        return any(export_format.is_header(list(keys)) for export_format in export_formats)

    return lambda keys: has_format(header_keys.intersection(keys))
