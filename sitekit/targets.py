"""What a site predicts, and the calls that it can report."""

from dataclasses import dataclass
from enum import StrEnum

from sitekit_calibration.decisions import Decision
from sitekit_calibration.errors import InputError
from sitekit_calibration.scores import ClassNames


class Call(StrEnum):
    """A reported result. Targets other than MRSA use `RESISTANT` and `SUSCEPTIBLE`."""

    MRSA = "MRSA"
    MSSA = "MSSA"
    AWAIT_AST = "await-ast"
    INVALID = "invalid"
    RESISTANT = "resistant"
    SUSCEPTIBLE = "susceptible"

    @property
    def decision(self) -> Decision:
        """The class that the call predicts, if any."""
        if self in (Call.AWAIT_AST, Call.INVALID):
            return Decision.ABSTAIN
        return Decision.POSITIVE if self in (Call.MRSA, Call.RESISTANT) else Decision.NEGATIVE


@dataclass(frozen=True)
class Target:
    """An organism and a drug or resistance mechanism, by their canonical names. The positive class is resistant."""

    organism: str = "Staphylococcus aureus"
    drug: str = "methicillin"

    def __str__(self) -> str:
        return "MRSA" if self.is_mrsa else f"{self.organism}, {self.drug}"

    @property
    def is_mrsa(self) -> bool:
        """Whether this is the default target."""
        return self == Target()

    @property
    def short_organism(self) -> str:
        """The organism with its genus abbreviated."""
        genus, _, species = self.organism.partition(" ")
        return f"{genus[0]}. {species}" if species else genus

    @property
    def class_names(self) -> ClassNames:
        """The names of the resistant and the susceptible class."""
        return ClassNames("MRSA", "MSSA") if self.is_mrsa else ClassNames("resistant", "susceptible")

    @property
    def calls(self) -> tuple[Call, ...]:
        """Every call that can be reported for this target."""
        return (*map(Call, self.class_names), Call.AWAIT_AST, Call.INVALID)

    def get_class_name(self, label: bool | int) -> str:
        """Return the name of the class `label`."""
        return self.class_names.positive if label else self.class_names.negative

    def describe_class(self, label: bool | int) -> str:
        """Return the class `label` as a plural noun."""
        return self.get_class_name(label) + ("" if self.is_mrsa else " isolates")

    def describe_counts(self, positive_count: int, negative_count: int, qualifier: str = "") -> str:
        """Return text such as `3 MRSA and 5 MSSA`, with `qualifier` after each number."""
        positive, negative = (f"{qualifier} {name}".strip() for name in self.class_names)
        return f"{positive_count} {positive} and {negative_count} {negative}"

    def get_call(self, decision: int) -> Call:
        """Return the call for `decision`."""
        return Call.AWAIT_AST if decision == Decision.ABSTAIN else Call(self.get_class_name(decision))

    def require_match(self, other: Target, owner_name: str, other_owner_name: str) -> None:
        """Raise `InputError` unless `other` is the same target."""
        if other != self:
            raise InputError(
                f"{other_owner_name} has the target {other}, but {owner_name} has the target {self}. "
                "Keep one site directory for each organism and drug."
            )


MRSA_TARGET = Target()


@dataclass(frozen=True)
class ClassCounts:
    """A count for each class."""

    positive_count: int
    negative_count: int

    def __bool__(self) -> bool:
        return bool(self.positive_count or self.negative_count)
