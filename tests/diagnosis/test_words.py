"""Which lines are read by their words, where no signature knows a log's error."""

import pytest


def test_a_warning_that_gives_up_the_gpu_is_read_by_its_words(read):
    report = read("WARNING: No CUDA devices found, using CPU\n")
    assert (report.findings[0].confidence, report.only_warnings) == ("possible", True)
    assert not read("WARNING: No CUDA devices found in the cache, asking the driver\n").findings
    assert not read("Using CPU for the tokenizer, and using CPU offload\n").findings


def test_a_line_beside_an_unknown_error_is_read_and_one_far_from_it_is_not(read):
    trouble, error = "could not run nvcc\n", "error: the build stopped\n"
    assert read(trouble + error).findings[0].code == "missing-library"
    assert not read(trouble + "step one\nstep two\nstep three\nstep four\n" + error).findings


def test_an_unknown_failure_of_the_gpu_is_put_down_to_its_age_only_at_either_end(read):
    error = "RuntimeError: cutlass failed with error Error Internal\n"
    assert "newer than many builds" in read(error, gpu=["RTX 5070"]).findings[0].message
    assert "dropped GPUs of this age" in read(error, gpu=["P100"]).findings[0].message
    assert read(error, gpu=["RTX 3070"]).status == "unknown"
    assert read("KeyError: 'label'\n", gpu=["RTX 5070"]).status == "unknown"


def test_a_message_is_read_to_its_end(read):
    assert (
        read("RuntimeError: the GPU's kernels\nwere built without it\n").findings[0].code == "cpu-only-build"
    )
    assert (
        read("RuntimeError: " + "in a node " * 60 + "cannot broadcast 3 by 4").findings[0].code
        == "program-bug"
    )


@pytest.mark.parametrize(
    "line",
    [
        "[WARNING] sparse_attn requires a torch version >= 1.5 and < 2.0 but detected 2.3",
        "NCCL INFO TUNER/Plugin: Could not find: libnccl-tuner.so. Using internal tuner plugin.",
        "WARNING: FlashInfer is not available. For the best performance, please install FlashInfer.",
        "CMake Warning at cuda.cmake:214 (message):\n  Failed to compute shorthash for libnvrtc.so",
        "-- NVCUVID: Header not found",
        "I0514 Unable to initialize backend 'tpu': libtpu.so: cannot open shared object file",
    ],
)
def test_the_chatter_of_a_sound_run_is_no_fault(read, line):
    assert read(line + "\nstep 100 done\n").status != "fails"


def test_a_warning_tells_why_the_gpu_was_given_up(read):
    log = "[W 11:28:05] libcuda.so lib not found.\n[W 11:28:05] No CUDA arch, falling back to CPU\n"
    assert "libcuda.so" in read(log).findings[0].message


@pytest.mark.parametrize(
    ("log", "code"),
    [
        (
            "nvidia-container-cli: initialization error: load library failed: libnvidia-ml.so.1",
            "driver-broken",
        ),
        ("AttributeError: module 'faiss' has no attribute 'StandardGpuResources'", "cpu-only-build"),
        ("AttributeError: module 'typing' has no attribute 'Unpack'", "python-mismatch"),
        ("fatal error: cuda_bf16.h: No such file or directory", "toolkit-mismatch"),
        ("fatal error C1083: Cannot open include file: 'crtdefs.h'", "host-compiler"),
        ("fatal error: TH/TH.h: No such file or directory", "package-mismatch"),
        ("libnvidia-ml.so.1: undefined symbol: nvmlDeviceGetNvLinkRemoteDeviceType", "driver-too-old"),
        ("ImportError: DLL load failed: 页面文件太小", "out-of-memory"),
        (
            "thread: [2,0,0] Assertion `0 && Attempting to use SM89_16x8 without CUTE_ARCH`",
            "arch-not-in-build",
        ),
        ("[W:onnxruntime:] Force fallback to CPU execution for node: Slice_3", "harmless"),
        ("cudaSetDevice err: 999\nUnable to load cudart", "driver-broken"),
    ],
)
def test_a_particular_wording_outweighs_the_general_one_that_it_resembles(read, log, code):
    assert read(log).findings[0].code == code


def test_a_reporters_sentence_is_read_only_for_a_gpu_that_is_not_used(read):
    assert not read("I installed a package which requires python<=3.8, as the guide says.\n").findings
    assert read("I followed the guide, but it runs only on CPU.\n").findings[0].code == "cpu-only-build"


def test_a_guess_stays_one_where_the_set_up_displaces_it(read):
    cause = read("My laptop has no NVIDIA GPU.\nError: could not find any GPU\n").findings[0]
    assert (cause.code, cause.confidence) == ("no-gpu", "possible")


@pytest.mark.parametrize(
    "error",
    [
        "LogicError: cuMemAlloc failed: invalid context",
        "nvcc fatal   : Could not open output file reduce.cu.o",
        "Error loading models: the model is already of the correct dtype",
    ],
)
def test_words_that_only_resemble_a_cause_name_none(read, error):
    assert not read(error).findings


def test_what_the_rules_confirm_is_not_called_a_guess(read):
    error = "RuntimeError: no usable binary for this GPU\n"
    alone = read(error).findings[0]
    confirmed = read(error, gpu=["RTX 5090"], packages=["torch==2.4.0"]).findings[0]
    assert (alone.confidence, "This is a guess" in alone.message) == ("possible", True)
    assert (confirmed.confidence, "This is a guess" in confirmed.message) == ("likely", False)
