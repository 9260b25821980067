"""A diagnosis for the terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from textwrap import indent

from cudamatrix.emit.report.plan_text import fixes_text
from cudamatrix.emit.report.terminal import paragraphs, wrap
from cudamatrix.model.fleet import name_some
from cudamatrix.model.log import NOT_COMPATIBILITY, Cause, Diagnosis, Fact, Quote

_OPTIONS = {
    "--gpu": "--gpu (the GPU that the program runs on)",
    "--driver": "--driver (as nvidia-smi shows it)",
    "--package": "--package (the framework's exact version)",
    "--platform": "--platform (such as linux-x86_64)",
}


def split_causes(report: Diagnosis) -> tuple[list[Cause], list[Cause]]:
    """The faults, and what does no harm."""
    faults = [cause for cause in report.findings if cause.blocks]
    return faults, [cause for cause in report.findings if not cause.blocks]


def verdict_text(report: Diagnosis) -> str:
    faults, calm = split_causes(report)
    if not report.lines:
        return "The log is empty. Errors go to standard error: pipe with 2>&1."
    if report.status == "unknown":
        return _cannot_tell(report)
    if report.unexplained_line:
        return (
            f"The error at line {report.unexplained_line} is none that the dataset knows. "
            "The set-up has a fault, which may be its cause."
        )
    if report.only_warnings and faults:
        return "The log shows no error, but it warns of a fault."
    if report.setup_checks_out and not faults:
        return "No fault found: the set-up checks out."
    if report.only_warnings:
        return f"The log shows no error, only warnings{'' if calm else ' that the dataset does not know'}."
    if not faults:
        return "No fault found: what the log warns of does not stop a run."
    return _compatibility(report, faults)


def _cannot_tell(report: Diagnosis) -> str:
    sound = " The set-up checks out." if report.setup_checks_out else ""
    if report.last_error is None:
        return f"Cannot tell the cause. It shows no error that the dataset knows.{sound}"
    raised = f", raised in {report.raised_in}," if report.raised_in else ""
    return (
        f"Cannot tell the cause. The error at line {report.last_error.line}{raised} "
        f"is none that the dataset knows.{sound}"
    )


def _compatibility(report: Diagnosis, faults: Sequence[Cause]) -> str:
    """Compatibility is ruled out only by a set-up that checks out, or by a message with one meaning."""
    if faults[0].code not in NOT_COMPATIBILITY or faults[0].confidence == "possible":
        return ""
    if any(fault.code not in NOT_COMPATIBILITY and fault.confidence != "possible" for fault in faults):
        return ""
    if report.setup_checks_out:
        return "This is not a compatibility problem. The set-up checks out, so reinstalling will not help."
    if faults[0].confidence == "certain":
        return "This error is not a matter of compatibility."
    return "The set-up could not be checked in full. To rule it out, add --gpu, --driver and --package."


def fatal_quote(report: Diagnosis) -> list[str]:
    """The error that no cause quotes."""
    unknown = report.unexplained_line or report.status == "unknown"
    return [quote_text(report.last_error)] if report.last_error and unknown else []


def next_step_text(report: Diagnosis) -> str:
    if report.options_needed:
        options = [_OPTIONS[option] for option in report.options_needed]
        return f"For the exact command, add {name_some(options, len(options))}."
    if any(fix.plan.commands for fix in report.fixes):
        return (
            "The command has only what the log shows. Anything else that is built against the framework has "
            "to be replaced with it: `cudamatrix check` in that environment gives the whole command."
        )
    if report.status != "unknown" or not report.lines:
        return ""
    wanted = "the whole output, from its first error or warning on"
    if not report.setup_checks_out:
        wanted += ", with that of nvidia-smi and of python -m pip list"
    return f"Next, paste {wanted}."


def quote_text(quote: Quote) -> str:
    return f"line {quote.line}{f' ({quote.count:,} times)' if quote.count > 1 else ''}: {quote.text}"


def fact_text(fact: Fact) -> str:
    return fact.value + (f"  (line {fact.line})" if fact.line else "")


def advice_text(cause: Cause) -> str:
    """Advice for a cause that is only possible would undo a sound set-up, if it were simply followed."""
    if not cause.advice:
        return ""
    return f"Only if that proves so: {cause.advice}" if cause.undecided else cause.advice


def _cause_lines(cause: Cause, label: str, shown: set[Quote]) -> Iterator[str]:
    margin = " " * len(label)
    confidence = f"{cause.confidence.capitalize()}: " if cause.blocks else ""
    yield wrap(f"{confidence}{cause.message} [{cause.code}]", label)
    again = [str(quote.line) for quote in cause.evidence if quote in shown]
    for quote in cause.evidence:
        if quote not in shown:
            yield wrap(quote_text(quote), f"{margin}> ", f"{margin}>   ")
    if again:
        yield f"{margin}> line {', '.join(again)}, above"
    shown.update(cause.evidence)
    advice = [wrap(advice_text(cause), margin)] if cause.advice else []
    settle = [f"{margin}To settle it: {cause.settle}"] if cause.settle else []
    yield from settle + advice if cause.undecided else advice + settle


def _understood(facts: Sequence[Fact]) -> list[str]:
    width = max((len(fact.what) for fact in facts), default=0)
    lines = [wrap(fact_text(fact), f"  {fact.what:<{width}}  ") for fact in facts]
    return ["Understood:", *lines] if lines else ["Understood: nothing of the set-up."]


def diagnosis_text(report: Diagnosis) -> str:
    faults, calm = split_causes(report)
    shown: set[Quote] = set()
    blocks = [list(_cause_lines(cause, f"{n}. ", shown)) for n, cause in enumerate(faults, 1)]
    caveats, harmless = (
        [line for cause in calm if cause.severity == severity for line in _cause_lines(cause, "- ", shown)]
        for severity in ("warning", "note")
    )
    flags = ["Compile with:", indent(report.flags, "  ")] if report.flags else []
    return paragraphs(
        wrap(verdict_text(report)),
        [wrap(line, "> ", ">   ") for line in fatal_quote(report)],
        *blocks[:1],
        flags,
        fixes_text(report.fixes),
        wrap(next_step_text(report)),
        *blocks[1:],
        ["Worth knowing:", *caveats] if caveats else [],
        ["Not a fault:", *harmless] if harmless else [],
        _understood(report.facts) if report.lines else [],
    )
