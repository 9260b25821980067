"""From what was kept of a log to the whole diagnosis."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from cudamatrix.dataset.files import Dataset
from cudamatrix.dataset.modules import gpu_package
from cudamatrix.dataset.signatures import signatures
from cudamatrix.diagnosis.causes import by_weight, codes_of, effect_of, is_harmless, weigh, with_leads
from cudamatrix.diagnosis.context import context_of
from cudamatrix.diagnosis.culprit import Culprit, culprit_of
from cudamatrix.diagnosis.cures import Cure, cure_for
from cudamatrix.diagnosis.ending import Ending, ending_of
from cudamatrix.diagnosis.explain import behind, cautioned, explained
from cudamatrix.diagnosis.setup import LogSetup, log_setup
from cudamatrix.diagnosis.tools import judge_compiler, judge_wanted
from cudamatrix.model.findings import Status
from cudamatrix.model.log import NOT_COMPATIBILITY, Cause, Diagnosis, Mention, Sighting
from cudamatrix.model.setup import Setup
from cudamatrix.model.source import Location
from cudamatrix.read.log.facts import LogFacts, read_facts
from cudamatrix.read.log.failure import raising_module
from cudamatrix.read.log.matching import sightings_of
from cudamatrix.read.log.scan import Digest

# Errors of these kinds come from a program that has not reached the GPU, and may have no CUDA at all.
_BEFORE_THE_GPU = {"cpu-only-build", "package-mismatch", "not-installable", "python-mismatch", "harmless"}


def diagnose_digest(
    data: Dataset, path: str, digest: Digest, declared: Setup, named: Sequence[Mention], platform_given: bool
) -> Diagnosis:
    """`declared` and `named` are the machine and the packages that options give."""
    facts = read_facts(data, digest.lines)
    ending = ending_of(data, facts.lines, digest.sightings)
    failed = ending.error is not None
    worded = by_weight(data, with_leads(data, sightings_of(data, ending.found, declared.cuda), frozenset()))
    suspect = culprit_of(data, facts.lines, worded[0]) if worded else Culprit()
    tool, ran = _failing_tool(data, worded, facts, suspect), _ran_on_gpu(data, worded)
    no_error_known = failed and all(is_harmless(data, sighting) for sighting in worded)
    setup = log_setup(data, declared, platform_given, facts, named, tool, ran, no_error_known)
    context = context_of(data, facts, worded, suspect, setup.shown.gpus)
    setup = replace(setup, circumstances=setup.circumstances | context)
    # A bare error number means what it did in the program's CUDA, which is known only now.
    sightings = with_leads(data, sightings_of(data, ending.found, setup.cuda), setup.circumstances)
    unexplained = ending.unexplained_line(data, sightings)
    rated = (
        *setup.rated,
        *judge_wanted(data, sightings, setup),
        *judge_compiler(data, sightings, setup, failed),
    )
    causes = []
    for cause in weigh(data, sightings, rated, setup.circumstances, unexplained is not None):
        if cause.evidence:
            cause = replace(cause, location=Location(path, cause.evidence[0].line))
        causes.append(explained(data, cause, sightings, setup, _culprit(data, facts, cause, sightings)))
    cure = Cure()
    if causes and (causes[0].blocks or not unexplained):
        cure = cure_for(data, causes[0], sightings, setup, _culprit(data, facts, causes[0], sightings))
    if causes and not cure.fixes:
        causes[0] = cautioned(data, causes[0], setup.circumstances)
    sound = _checks_out(setup, causes)
    return Diagnosis(
        dataset=data.version,
        status=_status(causes, sound or ending.only_warnings, ending),
        machine=setup.shown.common_machine,
        findings=tuple(causes),
        fixes=cure.fixes,
        targets=cure.targets,
        flags=cure.flags,
        facts=setup.facts,
        lines=digest.line_count,
        setup_checks_out=sound,
        unexplained_line=unexplained,
        last_error=ending.error,
        raised_in=raising_module(facts.lines, ending.error) if ending.error else None,
        only_warnings=ending.only_warnings and all(effect_of(data, seen) == "warning" for seen in sightings),
        options_needed=cure.options_needed,
        users=facts.users,
    )


def _culprit(data: Dataset, facts: LogFacts, cause: Cause, sightings: Sequence[Sighting]) -> Culprit:
    quoted = behind(cause, sightings)
    culprit = culprit_of(data, facts.lines, quoted[0]) if quoted else Culprit()
    if culprit.is_companion or "{extension}" not in cause.message or cause.cure:
        return culprit
    # A paste may put the traceback after its message, or leave it out.
    named = filter(None, (gpu_package(data, name) for name in facts.names))
    companions = [one for one in named if one.name != one.framework and not one.carrier]
    return culprit._replace(package=companions[0]) if len(companions) == 1 else culprit


def _failing_tool(
    data: Dataset, sightings: Sequence[Sighting], facts: LogFacts, suspect: Culprit
) -> str | None:
    """The program whose error weighs most: the one that its wording, or the nearest trace, belongs to."""
    if not sightings or is_harmless(data, sightings[0]):
        return None
    if tool := signatures(data)[sightings[0].signature].tool:
        return tool
    if suspect.package and not suspect.package.carrier:
        return suspect.package.framework
    before = [tool for line, tool in facts.traces if line <= sightings[0].last_line]
    return before[-1] if before else next((tool for _, tool in facts.traces), None)


def _ran_on_gpu(data: Dataset, sightings: Sequence[Sighting]) -> bool | None:
    each = [codes_of(data, sighting) for sighting in sightings]
    if any(not codes & _BEFORE_THE_GPU for codes in each):
        return True
    return False if any("cpu-only-build" in codes for codes in each) else None


def _checks_out(setup: LogSetup, causes: Sequence[Cause]) -> bool:
    """Whether the GPU, the driver and the build are all known, and nothing stands against them."""
    doubts = [
        cause
        for cause in causes
        if cause.code not in (*NOT_COMPATIBILITY, "harmless") and not cause.undecided
    ]
    if doubts or any(rated.finding.severity != "note" for rated in setup.rated):
        return False
    needs_toolkit = any(
        build.runtime == "system" and not build.compiled_here for build in setup.selection.builds
    )
    if needs_toolkit and not setup.selection.setup.machines[0].nvcc:
        return False
    return {"fits", "driver-fits"} <= setup.circumstances


def _status(causes: Sequence[Cause], sound: bool, ending: Ending) -> Status:
    """A fault that only a guess at the set-up suggests is no named cause."""
    if any(cause.severity == "error" or (cause.undecided and cause.evidence) for cause in causes):
        return "fails"
    if ending.error or any(cause.undecided for cause in causes) or not (causes or sound):
        return "unknown"
    return "caveats" if causes or ending.only_warnings else "ok"
