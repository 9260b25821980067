"""The answer leads to a cure: a command, the option that gets one, or what to paste next."""

import re

import pytest

from cudamatrix.dataset.locate import load
from cudamatrix.dataset.signatures import known_causes
from cudamatrix.emit.report.diagnosis_markdown import diagnosis_markdown
from cudamatrix.emit.report.diagnosis_text import diagnosis_text

NO_KERNEL = "RuntimeError: CUDA error: no kernel image is available for execution on the device\n"
NO_CUDA = 'File "C:\\v\\site-packages\\torch\\a.py"\nAssertionError: Torch not compiled with CUDA enabled\n'
NO_OPERATOR = "RuntimeError: operator torchvision::nms does not exist\n"
OLD = {"packages": ["torch==2.5.1+cu124"]}


def commands(report):
    return " ".join(word for fix in report.fixes for command in fix.plan.commands for word in command)


def test_a_known_set_up_gets_its_command(read):
    assert re.search(r"torch==\S+\+cu1", commands(read(NO_CUDA, gpu=["RTX 3060"], driver="560.94")))


def test_a_companion_gets_the_build_for_its_framework(read):
    assert "torchvision==0.20.1+cu124" in commands(read(NO_OPERATOR, platform="linux-x86_64", **OLD))


@pytest.mark.parametrize(
    ("log", "options", "needed"),
    [
        (NO_CUDA, {}, ("--gpu",)),
        (NO_KERNEL, {"gpu": ["RTX 5090"], **OLD}, ("--platform",)),
        (NO_KERNEL + "Ubuntu. I have an RTX 5090 and a Tesla K80.", OLD, ("--gpu",)),
        (NO_OPERATOR + "Ubuntu", {"gpu": ["T4"]}, ("--package",)),
        ("The NVIDIA driver on your system is too old\nUbuntu", {"gpu": ["T4"]}, ("--driver",)),
    ],
)
def test_one_missing_fact_names_its_option_and_gives_no_command(read, log, options, needed):
    report = read(log, **options)
    assert (report.options_needed, commands(report)) == (needed, "")
    assert f"add {needed[0]}" in diagnosis_text(report)


def test_no_command_installs_a_cpu_build(read):
    report = read(NO_OPERATOR + "On Windows 11: torch==2.5.1, torchvision==0.15.2")
    assert not any(build.cpu_only for fix in report.fixes for build in fix.plan.builds)
    assert "--gpu" in report.options_needed


@pytest.mark.parametrize(
    ("program", "has", "lacks"),
    [
        ("./darknet detector train", "subdivisions", "XLA_|TF_"),
        ("external/xla/cuda_dnn.cc", "XLA_PYTHON", "TF_|subdivisions"),
        ("tensorflow/stream_executor/cuda_dnn.cc", "TF_FORCE", "XLA_"),
    ],
)
def test_advice_fits_the_framework(read, program, has, lacks):
    advice = read(f"{program}\nCould not create cudnn handle: CUDNN_STATUS_ALLOC_FAILED").findings[0].advice
    assert has in advice and not re.search(lacks, advice)


@pytest.mark.parametrize("error", ["Failed to find C compiler.", "CUDA_HOME environment variable is not set"])
@pytest.mark.parametrize("platform", ["linux-x86_64", "windows-x86_64"])
def test_advice_fits_the_system(read, error, platform):
    advice = read(error, platform=platform).findings[0].advice
    assert ("Visual Studio" in advice) == platform.startswith("windows")


def test_every_fitted_wording_is_for_a_known_circumstance():
    data = load(None)
    for cause in known_causes(data).values():
        named = {*cause.advice_for, *cause.settle_for, cause.given} - {""}
        assert named <= set(data.toml("causes.toml")["circumstances"])


def test_cannot_tell_quotes_the_fatal_line_and_says_what_to_paste(read):
    report = read(
        'File "/venv/lib/python3.11/site-packages/datasets/load.py", line 1\n'
        "OSError: /home/jsmith/a.txt is odd\n"
        "subprocess.CalledProcessError: Command 'python' returned non-zero exit status 1.\n"
    )
    text = " ".join(diagnosis_text(report).split())
    assert "raised in datasets" in text and "line 2: OSError:" in text and "Next, paste" in text
    assert "a.txt is odd" in diagnosis_markdown(report) and "jsmith" not in diagnosis_markdown(report)


def test_a_finding_states_one_confidence(read):
    log = "ImportError: flash_attn_2_cuda.so: undefined symbol: _ZN3c105Error\ntorch 2.7.0, flash-attn 2.7.3"
    message = read(log).findings[0].message
    assert "inferred" in message and not re.search("likely|certain", message)


@pytest.mark.parametrize(
    ("gpu", "advice"), [("K80", "Use a build for an older"), ("T4", "Update the driver")]
)
def test_no_driver_is_advised_that_has_dropped_the_gpu(read, gpu, advice):
    report = read("CUDA driver version is insufficient for CUDA runtime version", gpu=[gpu], cuda="12.1")
    assert any(cause.advice and cause.advice.startswith(advice) for cause in report.findings)


def test_the_gpus_own_target_is_not_replaced_by_an_older_one(read):
    assert read("Unsupported gpu architecture 'compute_75'", gpu=["2080 Ti"], nvcc="9.2").flags is None


@pytest.mark.parametrize("options", [OLD, {}])
def test_a_companion_that_the_log_names_moves_with_its_framework(read, options):
    log = f"Waiting for vllm\nFile '/v/site-packages/torch/a.py'\n{NO_KERNEL}xformers is not installed"
    report = read(log, gpu=["RTX 5090"], **options)
    assert ("vllm==" in commands(report), "xformers" in commands(report)) == (True, False)
    assert "cudamatrix check" in diagnosis_text(report)


def test_advice_to_update_the_driver_names_the_gpus_last(read):
    cause = read("the provided PTX was compiled with an unsupported toolchain", gpu=["P2000"]).findings[0]
    assert "is 580: install none after it" in cause.message


def test_a_package_that_the_log_calls_absent_is_not_installed_by_the_cure(read):
    log = "RuntimeError: CUDA error: no kernel image is available\ntorch 2.6.0+cu126\n"
    machine = {"gpu": ["RTX 5060 Ti"], "platform": "linux-x86_64"}

    def installed(remark):
        return {build.name for build in read(log + remark, **machine).fixes[0].plan.builds}

    assert "flash-attn" in installed("Using flash-attn.")
    assert "flash-attn" not in installed("Warning: flash-attn is not installed. Please install flash-attn.")


@pytest.mark.parametrize(
    ("machine", "error", "caution"),
    [
        (
            "I use a Jetson.",
            "fatal error: cuda_runtime.h: No such file or directory",
            "only from its JetPack",
        ),
        ("GPU: RTX 5090", "ImportError: cannot import name 'x' from 'torch'", "Do not go back"),
        ("GPU: GTX 1080", "Cannot use GPU in CPU-only Caffe: check mode.", "has dropped this GPU"),
    ],
)
def test_advice_warns_of_the_step_that_would_break_this_machine(read, machine, error, caution):
    assert caution in read(f"{machine}\n{error}\n").findings[0].advice
    assert caution not in read(f"GPU: RTX 3090\n{error}\n").findings[0].advice


@pytest.mark.parametrize(
    "error",
    [
        "storage.cc:119: Compile with USE_CUDA=1 to enable GPU usage",
        "ImportError: libcudart.so.11.0: cannot open shared object file",
        "OSError: CUDA_HOME environment variable is not set.",
    ],
)
def test_nothing_of_cuda_is_advised_for_a_machine_without_a_gpu(read, error):
    assert read(f"I don't have a GPU.\n{error}\n").findings[0].code == "no-gpu"


def test_a_mac_with_cuda_is_not_told_that_it_has_no_gpu(read):
    log = "On macOS 10.12:\ndyld: Library not loaded: @rpath/libcudart.8.0.dylib\n"
    assert read(log).findings[0].code == "missing-library"


@pytest.mark.parametrize(
    ("header", "holder"),
    [
        ("cuda_fp16.h", "the CUDA toolkit"),
        ("cub/cub.cuh", "CUB"),
        ("cuda/roi_kernel.h", None),
        ("cuda_utils.h", None),
    ],
)
def test_a_header_of_the_project_is_not_taken_for_the_toolkits(read, header, holder):
    message = read(f"a.c:3:37: fatal error: {header}: No such file or directory\n").findings[0].message
    assert f"comes with {holder}" in message if holder else "comes with" not in message


def test_advice_for_a_possible_cause_waits_for_what_settles_it(cli, tmp_path):
    log = tmp_path / "run.log"
    log.write_text("AssertionError: CUDA device is required!\n")
    text = cli("diagnose", str(log)).out
    assert text.index("To settle it") < text.index("Only if that proves so") < text.index("\n2. ")
    assert "Only if that proves so" in cli("diagnose", str(log), "--format", "markdown").out
    log.write_text("AssertionError: Torch not compiled with CUDA enabled\n")
    assert "Only if that proves so" not in cli("diagnose", str(log)).out


def test_a_torch_that_is_shown_to_see_the_gpu_is_not_called_a_cpu_build(read):
    warning = "WARNING: Switching to CPU.\n"
    assert read(warning).findings[0].code == "cpu-only-build"
    assert not read(warning + ">>> torch.cuda.is_available()\nTrue\n").findings


def test_a_python_that_is_required_is_not_the_one_that_runs(read):
    report = read("AssertionError: Python 3.7.0 required, but Python 3.6.9 is currently installed\n")
    assert [fact.value for fact in report.facts if fact.what == "Python"] == ["3.6"]


def test_the_newest_gpu_is_not_told_to_be_too_old(read):
    error = "RuntimeError: FlashAttention only supports Ampere GPUs or newer.\n"
    assert read(error, gpu=["RTX 5090"]).findings[0].message.startswith("The GPU is not too old")
    assert "needs a newer GPU" in read(error, gpu=["RTX 5090", "RTX 2080"]).findings[0].message


def test_ptx_is_not_advised_where_the_build_cannot_run_on_the_gpu(read):
    error = "ValueError: Unknown CUDA arch (8.6) or GPU not supported\n"
    assert "+PTX" in read(error).findings[0].advice
    assert "+PTX" not in read(error, gpu=["RTX 3090"], packages=["torch==1.4.0"]).findings[0].advice


def test_a_jetson_is_not_taken_for_x86(read):
    log = 'File "/home/me/a.py", line 1\nOn my Jetson: CUDA error: out of memory\n'
    assert [fact.value for fact in read(log).facts if fact.what == "Platform"] == ["linux-aarch64"]
