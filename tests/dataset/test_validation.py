import pytest

from cudamatrix.dataset.files import Dataset, format_table
from cudamatrix.dataset.validation import validate


def faults(folder):
    return " ".join(f"{one.location or ''} {one.message}" for one in validate(Dataset(str(folder))))


def test_the_bundled_dataset_is_sound(cli):
    outcome = cli("data", "validate")
    assert outcome.status == 0
    assert outcome.out.endswith("is sound.\n"), outcome.out


@pytest.fixture
def small(copy):
    """Without the packages that these tests do not need."""
    for path in (copy.folder / "packages").iterdir():
        if path.stem not in ("torch", "torchvision"):
            path.with_suffix(".csv").write_text(
                "".join(path.with_suffix(".csv").read_text().splitlines(keepends=True)[:2])
            )
    return copy


def change_rows(copy, name, change):
    rows = Dataset(str(copy.folder)).rows(name)
    columns = list(rows[0])
    change(rows)
    (copy.folder / name).write_text(format_table(columns, rows))


def test_each_bad_cell_is_reported_on_its_line(small):
    cells = [
        ({"evidence": "guessed"}, "The evidence is 'guessed'"),
        ({"evidence": "documented", "source": ""}, "needs a source"),
        ({"source": "my memory"}, "'my memory' is not a URL"),
        ({"file": "x.whl", "sha256": "abc"}, "not 64 lower-case"),
        ({"file": "x.whl", "sha256": ""}, "go together"),
        ({"evidence": "measured", "file": "", "sha256": ""}, "A measured build names its file"),
        ({"inferred": "colour"}, "'colour', which is not a column"),
        ({"channel": "elsewhere"}, "`channel` is 'elsewhere'"),
        ({"platform": "amiga"}, "`platform` is 'amiga'"),
        ({"form": "floppy"}, "`form` is 'floppy'"),
        ({"exists": "maybe"}, "`exists` is 'maybe'"),
        ({"cuda": "12.7"}, "12.7, which toolkits.csv lacks"),
        ({"sass": "4.0"}, "4.0, which architectures.csv lacks"),
        ({"python": "three"}, "'three'"),
        ({"requires": "numpy>=="}, "cannot be read"),
        ({"cudnn": "latest"}, "cannot be read"),
        ({"variant": "cpu", "cuda": "12.6"}, "A CPU build has no CUDA"),
    ]
    change_rows(
        small, "packages/torch.csv", lambda rows: [rows[n].update(one[0]) for n, one in enumerate(cells)]
    )
    found = validate(Dataset(str(small.folder)))
    for line, (_, words) in enumerate(cells, 2):
        assert any(
            str(one.location) == f"packages/torch.csv:{line}" and words in one.message for one in found
        )


def test_rows_are_unique_and_in_order(small):
    change_rows(small, "toolkits.csv", lambda rows: rows.insert(0, rows.pop(1)))
    change_rows(small, "gpus.csv", lambda rows: rows.insert(0, rows[0]))
    small.edit("cudnn.csv", ",documented,", ',"documented",')
    found = faults(small.folder)
    assert "toolkits.csv:3 The row is out of order" in found
    assert "gpus.csv:3 The row has the same key as line 2" in found
    assert "not in canonical form" in found


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("packages/torchvision.toml", 'follows = "torch"', 'follows = "lantern"', "names 'lantern'"),
        ("packages/torch.toml", '"pytorch-gpu"', '"tensorflow-gpu"', "'tensorflow-gpu' is in use twice"),
        ("packages/torch.toml", '"windows-x86_64"', '"amiga"', "`platforms` names 'amiga'"),
        ("packages/torch.toml", 'evidence = "documented"\n', "", "evidence"),
        ("packages/torch.toml", 'versions = "<2.3"', 'versions = "old"', "cannot be read"),
        ("packages/torch.toml", 'versions = "<2.3"', "versions = 2.3", "`versions` is float, not text"),
        ("packages/torch.toml", "aliases", "nicknames", "nicknames"),
        ("channels.toml", '"pytorch-index",', '"nowhere",', "`channels` names 'nowhere'"),
        ("rules.toml", "cubin =", "kubin =", "missing: cubin"),
        ("rules.toml", "[floors]", "[floors", "not valid TOML"),
        ("manifest.toml", '"torch"', '"lantern"', "default_packages"),
        ("manifest.toml", 'version = "', 'version = "v', "is not a date"),
        ("toolkits.csv", "driver_branch", "branch", "missing: driver_branch"),
        ("architectures.csv", "\n6.1,", "\nsix,", "'six' is not a compute capability"),
        ("cloud.csv", ",Tesla T4,", ",Tesla T5,", "gpus.csv has no 'Tesla T5'"),
        ("signatures/compilers.toml", "certain nvcc-target", "certain gremlins", "bad cause"),
        ("signatures/compilers.toml", "certain nvcc-target", "certain nvcc-target if raining", "'raining'"),
        ("signatures/compilers.toml", "unsupported gpu architecture", "unsupported (gpu", "unterminated"),
        ("wheel_pins.csv", "\ntorch,", "\nlantern,", "`package` is 'lantern'"),
        ("jetpack.csv", ",5.3 ", ",5.4 ", "`capabilities` names 5.4"),
        ("gpus.csv", "\nGeForce", "\nextra,GeForce", "but not in the row of"),
    ],
)
def test_a_fault_is_named(small, name, old, new, words):
    small.edit(name, old, new)
    assert words in faults(small.folder)


def test_a_table_that_no_loader_knows_is_checked_too(small):
    (small.folder / "future.csv").write_text("capability,evidence,source\n4.0,documented,\n")
    found = faults(small.folder)
    assert "future.csv:2 A documented record needs a source" in found
    assert "4.0, which architectures.csv lacks" in found


def test_missing_tables_fail_the_command(cli, small):
    (small.folder / "cudnn.csv").unlink()
    (small.folder / "packages/torch.toml").unlink()
    outcome = cli("data", "validate", "--dataset", small.folder)
    assert outcome.status == 1
    assert "cudnn.csv: This table is missing" in outcome.out
    assert "packages/torch.toml: This table is missing" in outcome.out


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("packages/torch.csv", "triton==3.1.0", "xformers", "in a circle: torch -> xformers -> torch"),
        (
            "channels.toml",
            'whl/{variant}"',
            'whl/{flavour}"',
            "needs 'flavour', which `local_version` does not",
        ),
        ("channels.toml", "'jax-releases|/jax_", "'elsewhere|/other_", "do not recognise https://storage"),
        ("packages/torch.toml", "(?P<variant>cu\\d+|", "(?P<variant>", "does not match the package's"),
    ],
)
def test_the_ties_between_tables(copy, name, old, new, words):
    copy.edit(name, old, new)
    assert words in faults(copy.folder)


def test_a_package_that_no_installer_reaches(copy):
    table = copy.folder / "channels.toml"
    table.write_text(table.read_text().replace(', "source"', ""))
    assert "No installer in channels.toml lists a channel" in faults(copy.folder)


def test_the_tables_that_read_a_log_are_checked(small):
    edits = [
        ("causes.toml", "advice_for.wsl", "advice_for.vax", "depends on 'vax'"),
        ("causes.toml", '    "no-driver",', '    "no-luck",', "displaces 'no-luck'"),
        ("modules.toml", 'follows = "torch"', 'follows = "abacus"', "follows 'abacus'"),
        ("modules.toml", '"functorch"', '"FuncTorch"', "'FuncTorch' of torch has capitals"),
        ("providers.toml", 'files = ["ninja"]', "files = []", "ninja has no `files`"),
    ]
    for name, old, new, _ in edits:
        small.edit(name, old, new)
    change_rows(small, "library_files.csv", lambda rows: rows[0].update(number="new"))
    change_rows(small, "symbols.csv", lambda rows: rows[0].update(series=""))
    found = faults(small.folder)
    for words in (*(edit[-1] for edit in edits), "`number` is 'new'", "A symbol names the series"):
        assert words in found
