import io
import re
import shutil

import pytest

from cudamatrix.dataset.locate import load
from cudamatrix.dataset.signatures import error_codes, known_causes, leads_of, signatures
from cudamatrix.model.log import Quote
from cudamatrix.read.log.lines import Lines
from cudamatrix.read.log.matching import patterns
from cudamatrix.read.log.scan import Pattern, opening_words, scan
from cudamatrix.read.log.vocabulary import by_words
from scripts.errors_page import PAGE, page

each_signature = pytest.mark.parametrize("name", signatures(load(None)))


def guesses(data, text):
    return [sighting.signature for sighting in by_words(data, Lines([(1, text)]), [Quote(1, text)])]


def seen(text, wanted):
    return scan(io.StringIO(text), wanted, ()).sightings


def own_patterns(data, name):
    return [pattern for pattern in patterns(data) if pattern.name == name]


@each_signature
def test_its_examples_match_and_its_near_miss_does_not(name, data, read):
    signature = signatures(data)[name]
    if signature.words:
        for example in signature.examples:
            assert name in guesses(data, example) and read(example).findings[0].confidence == "possible"
        assert name not in guesses(data, signature.near) or not read(signature.near).findings
        return
    own = own_patterns(data, name)
    for example in signature.examples:
        assert signature.says.format_map(seen(example, own)[name].values) is not None
    assert not seen(signature.near, own)


@each_signature
def test_each_pattern_has_an_example_and_opens_with_words(name, data):
    signature = signatures(data)[name]
    for regex in signature.patterns:
        alone = [Pattern(name, regex, signature.around, signature.unless)]
        matching = " ".join(example for example in signature.examples if seen(example, alone))
        words = re.findall(b"[a-z]+", re.sub(r"\d", "", matching).lower().encode())
        assert set() < opening_words(regex) <= set(words), regex


@pytest.mark.parametrize("name", [name for name, one in signatures(load(None)).items() if one.yields_to])
def test_it_leaves_a_line_to_a_more_particular_signature(name, data):
    general = own_patterns(data, name)
    unyielding = [pattern._replace(yields_to=()) for pattern in general]
    for other in signatures(data)[name].yields_to:
        shared = [example for example in signatures(data)[other].examples if seen(example, unyielding)]
        assert shared, f"no example of {other} shows why"
        assert not any(seen(example, general) for example in shared), other


@each_signature
def test_it_cannot_backtrack_far(name, data):
    signature = signatures(data)[name]
    for regex in (*signature.patterns, *signature.words, signature.around, signature.unless):
        assert not re.search(r"(?<!\\)[.)][*+]", regex), regex


@each_signature
def test_it_has_sources_and_known_causes(name, data):
    signature, leads = signatures(data)[name], leads_of(data, name)
    assert leads and signature.source
    assert all(re.match(r"https://|PyPI:|conda-forge:|[\w-]+/[\w.-]+@", one) for one in signature.source)
    assert all(lead.when | lead.unless <= set(data.toml("causes.toml")["circumstances"]) for lead in leads)
    assert signature.effect in ("fatal", "symptom", "warning", "state")
    assert signature.error in ("", *error_codes(data))


def test_every_cause_is_used(data):
    used = {lead.cause for name in signatures(data) for lead in leads_of(data, name)}
    displacing = {name: cause for name, cause in known_causes(data).items() if cause.given}
    assert used | set(displacing) == set(known_causes(data))
    assert all(set(cause.displaces) <= used for cause in displacing.values())


@pytest.mark.parametrize(
    ("old", "new"),
    [("'undefined symbol'", "'undefined (symbol'"), ("likely ", "maybe "), ('["host-memory"]', '["none"]')],
)
def test_validation_finds_a_broken_signature(cli, tmp_path, old, new):
    file = shutil.copytree(PAGE.parents[1] / "compat_data", tmp_path / "data") / "signatures" / "loader.toml"
    file.write_text(file.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    assert "Loading signatures fails" in cli("data", "validate", "--dataset", str(tmp_path / "data")).out


def test_the_reference_page_is_current(data):
    assert PAGE.read_text(encoding="utf-8") == page(data), "run scripts/errors_page.py"
