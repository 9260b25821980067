"""Ranks the causes that a log's signatures point to, against what the rules say of its set-up."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from packaging.version import Version

from cudamatrix.dataset.cudnn import find_cudnn
from cudamatrix.dataset.files import Dataset
from cudamatrix.dataset.signatures import Lead, known_causes, leads_of, signatures
from cudamatrix.model.findings import Finding
from cudamatrix.model.hardware import Gpu
from cudamatrix.model.log import CONFIDENCE, Cause, Confidence, Quote, Sighting
from cudamatrix.model.versions import Cuda
from cudamatrix.rules.cudnn import judge_cudnn_on_gpu

_MOST_QUOTES = 5
# Which sighting speaks for the log: the fault that ends a run, before a mere sign of one, before a warning.
_EFFECTS = ("fatal", "symptom", "warning", "state")
_ONLY_WORDS = "This is a guess: the dataset does not know the message, and only its words point here."


class Rated(NamedTuple):
    """A finding of the rules, and how sure the facts under it are."""

    finding: Finding
    confidence: Confidence
    caveat: str = ""  # a sentence on what was assumed

    @property
    def text(self) -> str:
        return f"{self.finding.message} {self.caveat}".strip()


class _Claim(NamedTuple):
    cause: str
    confidence: Confidence
    sighting: Sighting
    support: Rated | None = None


def _rank(confidence: Confidence) -> int:
    return CONFIDENCE.index(confidence)


def judge_loaded_cudnn(data: Dataset, version: Version, cuda: Cuda, gpus: Sequence[Gpu]) -> Iterator[Rated]:
    """The cuDNN that a log names need not be the one that is loaded, so this is never certain."""
    cudnn = find_cudnn(data, str(version), cuda)
    if cudnn is None:
        return
    each = [judge_cudnn_on_gpu(data, f"cuDNN {version}", cudnn, cuda, gpu) for gpu in gpus]
    for findings in each:
        yield from (Rated(finding, "likely" if all(each) else "possible") for finding in findings)


def effect_of(data: Dataset, sighting: Sighting) -> str:
    """A message that can end a run does not, where it is logged as a warning."""
    effect = signatures(data)[sighting.signature].effect
    return "warning" if sighting.warned and effect in ("fatal", "symptom") else effect


def codes_of(data: Dataset, sighting: Sighting) -> set[str]:
    """The codes of all the causes that it may point to."""
    return {known_causes(data)[lead.cause].code for lead in leads_of(data, sighting.signature)}


def is_harmless(data: Dataset, sighting: Sighting) -> bool:
    return all(
        known_causes(data)[lead.cause].severity != "error" for lead in leads_of(data, sighting.signature)
    )


def by_weight(data: Dataset, sightings: Iterable[Sighting]) -> list[Sighting]:
    """Of two fatal errors the later ended the run. Symptoms cascade, so of those the first counts."""

    def weight(sighting: Sighting) -> tuple[bool, int, list[int]]:
        effect = effect_of(data, sighting)
        place = [-part for part in sighting.last_place] if effect == "fatal" else [sighting.quotes[0].line]
        return is_harmless(data, sighting), _EFFECTS.index(effect), place

    return sorted(sightings, key=weight)


def _holds(lead: Lead, circumstances: frozenset[str]) -> bool:
    return (not lead.when or bool(lead.when & circumstances)) and not lead.unless & circumstances


def with_leads(data: Dataset, sightings: Iterable[Sighting], circumstances: frozenset[str]) -> list[Sighting]:
    """Some words point to a cause only in certain circumstances. In others they explain nothing."""
    return [
        sighting
        for sighting in sightings
        if not sighting.guessed
        or any(_holds(lead, circumstances) for lead in leads_of(data, sighting.signature))
    ]


def _confirming(data: Dataset, cause: str, rated: Sequence[Rated]) -> Rated | None:
    known = known_causes(data)[cause]
    codes = [known.code] if known.rules is None else known.rules
    fitting = (support for support in rated if support.finding.code in codes)
    return min(
        fitting, key=lambda support: (not support.finding.blocks, _rank(support.confidence)), default=None
    )


def _claims(
    data: Dataset, sighting: Sighting, rated: Sequence[Rated], circumstances: frozenset[str]
) -> list[_Claim]:
    """What one signature points to, best first. A cause that the rules confirm displaces the others."""
    claims: dict[str, _Claim] = {}
    for lead in leads_of(data, sighting.signature):
        support = _confirming(data, lead.cause, rated)
        if lead.cause in claims or not _holds(lead, circumstances | {"rules"} if support else circumstances):
            continue
        confidence = lead.confidence
        if support and support.confidence != "possible":
            proven = support.finding.severity == "error" and support.confidence == "certain"
            confidence = (
                "certain" if confidence == "certain" or (proven and confidence == "likely") else "likely"
            )
        if sighting.doubtful:
            confidence = "possible"
        claims[lead.cause] = _Claim(lead.cause, confidence, sighting, support)
    for name, known in known_causes(data).items():
        if known.given in circumstances and known.given and claims.keys() & set(known.displaces):
            return [_Claim(name, "possible" if sighting.guessed else "likely", sighting)]
    if any(claim.confidence == "certain" for claim in claims.values()):
        claims = {
            name: claim for name, claim in claims.items() if claim.support or claim.confidence != "possible"
        }
    confirmed = [claim for claim in claims.values() if claim.support and claim.confidence != "possible"]
    if not confirmed or any(claim.confidence == "certain" and not claim.support for claim in claims.values()):
        return sorted(claims.values(), key=lambda claim: _rank(claim.confidence))
    best = min(confirmed, key=lambda claim: _rank(claim.confidence))
    others = (claim for claim in claims.values() if claim is not best and claim.support != best.support)
    return [best, *(claim._replace(confidence="possible") for claim in others)]


def _explained_by(data: Dataset, claims: list[_Claim], roots: Sequence[_Claim]) -> _Claim | None:
    """A firmer line that names a fault which this one can follow from."""
    sighting, own = claims[0].sighting, claims[0].confidence
    causes, vague = known_causes(data), effect_of(data, sighting) in ("symptom", "state")
    codes = codes_of(data, sighting)
    fitting = (
        root
        for root in roots
        if root.sighting is not sighting
        and causes[root.cause].code in codes
        and (vague or _rank(root.confidence) < _rank(own))
    )
    return min(fitting, key=lambda root: _rank(root.confidence), default=None)


def weigh(
    data: Dataset,
    sightings: Sequence[Sighting],
    rated: Sequence[Rated],
    circumstances: frozenset[str],
    unexplained: bool,
) -> list[Cause]:
    """The cause of the fatal error first, then the others by confidence, then what does no harm.

    `unexplained` says that the log ends in an error that none of the sightings accounts for.
    """
    causes = known_causes(data)
    claimed = [_claims(data, sighting, rated, circumstances) for sighting in by_weight(data, sightings)]
    claimed = [claims for claims in claimed if claims]
    roots = [
        claims[0]
        for claims in claimed
        if effect_of(data, claims[0].sighting) in ("fatal", "warning") and claims[0].confidence != "possible"
    ]
    kept: list[_Claim] = []
    for claims in claimed:
        sighting = claims[0].sighting
        harmless, vague = is_harmless(data, sighting), effect_of(data, sighting) in ("symptom", "state")
        root = None if harmless else _explained_by(data, claims, roots)
        if root:
            kept += [root, root._replace(sighting=sighting, confidence="possible")]
            for claim in claims:
                if not vague and causes[claim.cause].code != causes[root.cause].code:
                    kept.append(claim._replace(confidence="possible"))
        elif vague and any(effect_of(data, root.sighting) == "fatal" for root in roots):
            kept += (claim._replace(confidence="possible") for claim in claims)
        else:
            kept += claims
    found = list(_merged(data, kept, circumstances, unexplained))
    used = {claim.support for claim in kept}
    failing = any(effect_of(data, sighting) in ("fatal", "symptom") for sighting in sightings)
    unused = (support for support in rated if support not in used and _matters(support))
    alone = [_standing_alone(support, failing, unexplained) for support in unused]
    # A broken set-up outweighs a guess, and so does a surer reading of the same line.
    rivals = [*alone, *(cause for cause in found[1:] if _lines(cause) & _lines(found[0]))]
    outweighed = found and found[0].undecided and any(cause.severity == "error" for cause in rivals)
    pinned = 1 if failing and not outweighed else 0
    found += alone
    rest = sorted(found[pinned:], key=lambda cause: (_calm(cause), _rank(cause.confidence)))
    return [*found[:pinned], *rest]


def _lines(cause: Cause) -> set[int]:
    return {quote.line for quote in cause.evidence}


def _calm(cause: Cause) -> int:
    return 2 if cause.severity == "note" else int(cause.severity == "warning" and not cause.undecided)


def _matters(support: Rated) -> bool:
    return support.finding.severity != "note"


def _fitting(wordings: Mapping[str, str], circumstances: frozenset[str], otherwise: str | None) -> str | None:
    return next((text for name, text in wordings.items() if name in circumstances), otherwise) or None


def _merged(
    data: Dataset, claims: Sequence[_Claim], circumstances: frozenset[str], unexplained: bool
) -> Iterator[Cause]:
    groups: dict[tuple[str, str], list[_Claim]] = {}
    for claim in claims:
        apart = known_causes(data)[claim.cause].severity == "note"
        groups.setdefault((claim.cause, claim.sighting.signature if apart else ""), []).append(claim)
    for group in groups.values():
        best = min(group, key=lambda claim: _rank(claim.confidence))
        known, signature = known_causes(data)[best.cause], signatures(data)[best.sighting.signature]
        quotes: dict[int, Quote] = {}
        for claim in (best, *group):
            for quote in claim.sighting.quotes:
                quotes.setdefault(quote.line, quote)
        finding = best.support.finding if best.support else None
        said = (
            known.says,
            _ONLY_WORDS if best.sighting.guessed and best.confidence == "possible" else "",
            best.sighting.meaning,
            signature.says.format_map(best.sighting.values),
            best.support.text if best.support else "",
        )
        guess = known.severity == "error" and best.confidence == "possible"
        # A warning is not blamed for an error after it, unless the rules find the same fault.
        aside = unexplained and known.severity == "error" and not (finding and finding.blocks)
        settled = best.confidence == "certain" and known.code != "out-of-memory"
        yield Cause(
            known.code,
            "warning" if guess or aside else known.severity,
            " ".join(filter(None, said)),
            tuple(dict.fromkeys((*signature.source, *(finding.sources if finding else ())))),
            package=finding.package if finding else None,
            undecided=guess and not aside,
            confidence=best.confidence,
            evidence=tuple(quotes.values())[:_MOST_QUOTES],
            advice=_fitting(known.advice_for, circumstances, known.advice),
            settle=None if settled else _fitting(known.settle_for, circumstances, known.settle),
            cure=known.remedy,
        )


def _standing_alone(support: Rated, failing: bool, unexplained: bool) -> Cause:
    """A fault of the set-up that no line shows.

    Beside an error with another cause, one that rests on no known build is a guess.
    Beside an error with none, even a warning may be the cause.
    """
    finding, confidence = replace(support.finding, message=support.text), support.confidence
    comes_forward = unexplained and not finding.blocks
    if comes_forward or (failing and confidence == "likely" and not finding.package):
        confidence = "possible"
    if comes_forward or (finding.blocks and confidence == "possible"):
        finding = replace(finding, severity="warning", undecided=True, unavoidable=False)
    return Cause(**vars(finding), confidence=confidence, cure="install" if finding.blocks else "")
