"""What is read from an error beyond its wording: packages, codes, missing files, figures and levels."""

import pytest

import cudamatrix
from cudamatrix.dataset.locate import load
from cudamatrix.dataset.signatures import error_codes, signature_of, signatures
from cudamatrix.emit.report.diagnosis_text import verdict_text
from cudamatrix.read.log.codes import code_patterns
from cudamatrix.read.log.scan import opening_words

SITE = "/venv/lib/python3.11/site-packages"
ILLEGAL = "RuntimeError: CUDA error: an illegal memory access was encountered\n"


def raised(error, *packages):
    frames = (f'  File "{SITE}/{name}/__init__.py", line 1, in <module>\n' for name in packages)
    return f'Traceback (most recent call last):\n  File "main.py", line 1\n{"".join(frames)}{error}\n'


def first(report):
    return report.findings[0]


@pytest.mark.parametrize(
    ("log", "says"),
    [
        (raised("ImportError: DLL load failed while importing _C: ?", "mmcv", "torch"), "mmcv is compiled"),
        (raised(f"ImportError: {SITE}/flash_attn_2_cuda.so: undefined symbol: _Z3foo"), "flash-attn is comp"),
        (f"OSError: {SITE}/my_ops/_C.so: undefined symbol: _ZN3c104warnEv", "my_ops is compiled against"),
        (raised("ModuleNotFoundError: No module named 'mmcv._ext'"), "compiled part of mmcv is absent"),
        (
            raised("AttributeError: module 'torch' has no attribute 'xpu'", "peft"),
            "torch lacks a name that peft",
        ),
        (raised("ImportError: cannot import name 'a' from 'hub'", "timm"), "hub lacks a name that timm"),
    ],
)
def test_an_error_in_a_gpu_package_names_it(read, log, says):
    assert first(read(log)).code == "package-mismatch"
    assert says in first(read(log)).message


def test_it_names_what_the_package_must_match(read):
    assert "another build of torch" in first(read(raised("ImportError: DLL load failed", "vllm"))).message


@pytest.mark.parametrize(
    "error",
    [
        "ModuleNotFoundError: No module named 'yaml'",
        "ImportError: DLL load failed while importing QtCore",
    ],
)
def test_the_same_error_elsewhere_is_not_ours(read, error):
    assert read(raised(error, "flask")).status == "unknown"


def test_a_name_that_another_package_lacks_is_only_a_guess(read):
    cause = first(read(raised("AttributeError: module 'yaml' has no attribute 'x'", "flask")))
    assert (cause.code, cause.confidence) == ("package-mismatch", "possible")


def test_a_build_that_cannot_import_its_framework_names_both(read):
    log = "Using cached flash_attn-2.8.3.tar.gz\nerror: subprocess-exited-with-error\nModuleNotFoundError: "
    advice = first(read(log + "No module named 'torch'")).advice
    assert advice == "Install torch first. Then install flash-attn by itself, with --no-build-isolation."


@pytest.mark.parametrize(
    ("symbol", "series"),
    [("_ZN3c106detail19maybe_wrap_dim_slowEllb", "1.12 to 1.13"), ("_ZN3c105ErrorC2ENS_14Source", None)],
)
def test_a_symbol_tells_the_releases_that_have_it(read, symbol, series):
    message = first(read(f"ImportError: a.so: undefined symbol: {symbol}")).message
    assert f"torch {series} have this symbol" in message if series else "this symbol" not in message


def test_every_error_code_has_causes_and_a_pattern_that_is_cheap_to_skip():
    data = load(None)
    libraries = {code.library for code in error_codes(data).values()}
    assert libraries == {"CUDA", "cuBLAS", "cuDNN", "cuFFT", "cuRAND", "cuSOLVER", "cuSPARSE", "NCCL"}
    assert libraries <= {found.name for found in code_patterns(data)}
    assert all(signature_of(data, code) in signatures(data) for code in error_codes(data).values())
    assert all(opening_words(pattern.regex) for pattern in code_patterns(data))


@pytest.mark.parametrize(
    ("log", "code"),
    [
        ("cupy.CUDARuntimeError: cudaErrorStreamCaptureImplicit", "program-bug"),
        ("call to cuInit returned CUDA_ERROR_MPS_RPC_FAILURE", "gpu-busy"),
        ("Triton Error [CUDA]: peer mapping resources exhausted", "program-bug"),
        ("CUDA failure 209", "arch-not-in-build"),
        ("cuInit err: 999", "driver-broken"),
        ("CUresult=222", "driver-too-old"),
        ("cuda driver library failed to get device context 800", "gpu-hidden"),
        ("cuBLAS error 3 at a.cu:7586", "out-of-memory"),
        ("Check failed: status == CUDNN_STATUS_SUCCESS (6 vs. 0)", "cudnn-mismatch"),
        ("CUDNN failure 1002", "cudnn-mismatch"),
        ("CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER", "driver-too-old"),
        ("NCCL failure 5", "program-bug"),
        ("cuFFT error 2 at fft.cu:40", "out-of-memory"),
        ("Check failed: status == CURAND_STATUS_SUCCESS (204 vs. 0)", "arch-not-in-build"),
        ("CUSPARSE_STATUS_INVALID_VALUE when calling cusparseSpMM", "program-bug"),
    ],
)
def test_an_error_is_known_in_any_wrapping(read, log, code):
    assert first(read(log)).code == code


@pytest.mark.parametrize(
    "log", ["make: *** [cuda.o] Error 2", "the cuda run failed at step 700", "case cudaErrorTimeout:"]
)
def test_other_numbers_are_no_errors_of_cuda(read, log):
    assert not read(log).findings


@pytest.mark.parametrize(
    ("log", "says"),
    [
        ("a.c:5:10: fatal error: Python.h: No such file or directory", "python3-dev"),
        ("a.cpp(3): fatal error C1083: Cannot open include file: 'cudnn.h': No such file", "with cuDNN"),
        ("/usr/bin/ld: cannot find -lcurand", "toolkit's libraries"),
        ("/usr/bin/ld: cannot find -lcuda", "stubs"),
        ("fatal error: /home/jsmith/unheard.h: No such file or directory", "missing is unheard.h."),
        ("RuntimeError: Ninja is required to load C++ extensions", "pip install ninja"),
        (
            "libcufft.so.11: cannot open shared object file",
            "CUDA 12.x, and the wheel nvidia-cufft-cu12 holds",
        ),
        ("libcublas.so.9.0: cannot open shared object file", "belongs to CUDA 9.0."),
        ("Could not load dynamic library 'cudart64_110.dll'", "CUDA 11.x"),
        ("Could not locate cudnn_ops_infer64_8.dll", "Release 8 of the wheel nvidia-cudnn"),
        (
            "torch 2.5.1+cu124\nlibcurand.so.10: cannot open shared object file",
            "wheel nvidia-curand-cu12 holds",
        ),
    ],
)
def test_what_is_missing_comes_with_what_holds_it(read, log, says):
    cause = first(read(log))
    assert cause.code == "missing-library"
    assert says in f"{cause.message} {cause.advice}"


def test_a_library_of_another_cuda_than_the_frameworks_blames_the_extension(read):
    log = raised("ImportError: libcudart.so.11.0: cannot open shared object file", "flash_attn")
    assert "install its build for CUDA 12.4" in first(read(log, packages=["torch==2.5.1+cu124"])).advice
    assert "its build for CUDA" not in first(read(log, packages=["torch==2.5.1+cu118"])).advice


ASKED = "CUDA out of memory. Tried to allocate {} GiB."
HANDLE = "Could not create cudnn handle: CUDNN_STATUS_NOT_INITIALIZED\nMemory usage: {} bytes free\n"
BLAME = "Possibly insufficient driver version: 510.47.3"
INSUFFICIENT = "CUDA driver version is insufficient for CUDA runtime version"


@pytest.mark.parametrize(
    ("log", "code"),
    [
        (ASKED.format("131062.02"), "arch-not-in-build"),
        (ASKED.format("131.02"), "out-of-memory"),
        (HANDLE.format(8_000_000) + BLAME, "out-of-memory"),
        (HANDLE.format(8_000_000_000) + BLAME, "driver-too-old"),
        (f"My laptop has no NVIDIA GPU.\n{INSUFFICIENT}", "no-gpu"),
        (f"Ignore this if you do not have a GPU.\n{INSUFFICIENT}", "driver-too-old"),
        (f"An AMD GPU and an RTX 3060.\n{INSUFFICIENT}", "driver-too-old"),
        ("In Docker.\nError 803: system has unsupported display driver", "shadowed-library"),
        ("Error 803: system has unsupported display driver", "driver-broken"),
        ("In Docker.\nlibcuda.so.1: cannot open shared object file", "gpu-hidden"),
    ],
)
def test_figures_and_context_decide(read, log, code):
    assert first(read(log)).code == code


def test_a_containers_fault_is_not_mended_by_removing_the_driver(read):
    causes = read("In Docker.\nError 803: system has unsupported display driver").findings
    assert not any("reinstall" in cause.advice or "remove" in cause.advice for cause in causes)


@pytest.mark.parametrize(
    ("gpu", "status"), [("NVIDIA GB10", "caveats"), ("NVIDIA GeForce GTX 1080", "fails")]
)
def test_a_gpu_outside_a_printed_range_may_still_run_its_kernels(read, gpu, status):
    log = "Minimum and Maximum cuda capability supported by this version of PyTorch is\n(8.0) - (12.0)"
    assert read(log, gpu=[gpu]).status == status


@pytest.mark.parametrize(
    "level", ["a.py:3: UserWarning: ", "[WARNING] ", "W0824 17:41:21.1 a.cc:96] ", "level=WARN msg="]
)
def test_a_warning_is_not_blamed_for_a_later_error(read, level):
    fault = "The library was compiled without GPU support.\n"
    assert read(fault + "KeyError: 'label'").status == "fails"
    report = read(level + fault + "KeyError: 'label'")
    assert (report.status, first(report).blocks) == ("unknown", False)


def test_a_log_of_warnings_says_that_it_shows_no_error(read):
    report = read("a.py:3: FutureWarning: this will change\nepoch 1 done")
    assert (report.status, verdict_text(report)[:22]) == ("caveats", "The log shows no error")
    assert read("a.py:3: FutureWarning: this will change\nthen it hangs").status == "unknown"


def test_an_exception_that_a_warning_reports_is_no_error(read):
    log = "WARNING: A matching Triton is not available\n" + raised("ImportError: No module named 'triton'")
    assert read(log).status == "caveats"
    assert read(log + raised("KeyError: 'label'")).status == "unknown"


def test_an_unknown_wording_is_placed_by_its_words_and_only_then(read):
    error = "RuntimeError: These kernels need sm90 or newer\n"
    assert (first(read(error)).code, first(read(error)).confidence) == ("arch-not-in-build", "possible")
    assert "only its words" not in str(read(ILLEGAL + error).findings)
    assert not read("OSError: /data/cudnn/runs/a.pt does not exist").findings


@pytest.mark.parametrize("error", [ILLEGAL, "CUDA error: device-side assert triggered", "KeyError: 'a'"])
@pytest.mark.parametrize(("torch", "gpu"), [("1.0.1.post2", "2080 Ti"), ("1.4.0", "RTX 3090")])
def test_what_check_calls_broken_is_broken(read, error, torch, gpu):
    expected = cudamatrix.check(f"torch=={torch}", gpu=[gpu]).findings[0]
    report = read(f"{error}\nI have torch {torch} and a {gpu}.")
    assert (expected.code, "error") in [(cause.code, cause.severity) for cause in report.findings]
    assert "compatibility" not in verdict_text(report)


def test_compatibility_is_not_ruled_out_without_evidence(read):
    assert "compatibility" not in verdict_text(read(ILLEGAL))
    assert "not a matter of compatibility" in verdict_text(read(ASKED.format("2.00")))


def test_a_rules_warning_comes_forward_where_nothing_else_explains_the_error(read):
    setup = {"gpu": ["RTX 4090"], "driver": "550.54", "packages": ["torch==1.13.1"]}
    assert not first(read("starting", **setup)).blocks
    cause = first(read("Segmentation fault", **setup))
    assert (cause.blocks, cause.confidence) == (True, "possible")


def test_cudas_message_is_known_in_a_programs_own_wrapping(read):
    assert (
        "Fabric Manager" in first(read("what():  Error (burn.cpp:298): system not yet initialized")).message
    )


@pytest.mark.parametrize(
    ("looked", "code"),
    [
        ("", "not-installable"),
        ("Looking in indexes: https://download.pytorch.org/whl/cu113\n", "python-mismatch"),
    ],
)
def test_an_index_that_was_given_is_not_the_fault(read, looked, code):
    error = "ERROR: Could not find a version that satisfies the requirement torch==1.12.1+cu113"
    assert first(read(f"{looked}{error} (from versions: 1.13.0)")).code == code


@pytest.mark.parametrize(
    "line", [f'File "{SITE}/torch/nn/modules/container.py", line 1', "If you are in a container, use devel."]
)
def test_a_container_is_not_seen_in_a_files_name_or_in_advice(read, line):
    assert first(read(f"{line}\nError 803: system has unsupported display driver")).code == "driver-broken"


def test_a_toolkit_that_predates_the_gpu_gets_no_flags(read):
    log = "pooling_layer.cu:212] Check failed: error == cudaSuccess (8 vs. 0)  invalid device function"
    report = read(log, gpu=["TITAN V"], cuda="8.0")
    assert (report.flags, "a CUDA that knows this GPU" in first(report).advice) == (None, True)


def test_a_warning_explains_an_error_whose_traceback_goes_through_its_package(read):
    warning = "WARNING[XFORMERS]: xFormers can't load C++/CUDA extensions.\n"
    assert read(warning + raised("KeyError: 'a'", "xformers")).status == "fails"
    assert read(warning + raised("KeyError: 'a'", "yaml")).status == "unknown"


def test_the_only_extension_that_a_log_names_is_the_culprit(read):
    assert "pytorch3d has no CUDA" in first(read("Not compiled with GPU support.\nI use pytorch3d")).message


def test_a_build_that_probably_fits_is_not_replaced(read):
    report = read("CUDA error: invalid device function\nUbuntu, gtx 1060, pytorch 1.3.1")
    assert (report.fixes, first(report).confidence) == ((), "possible")


@pytest.mark.parametrize(("driver", "updates"), [("550.78", False), ("470.82", True)])
def test_a_driver_that_runs_the_mentioned_cuda_is_not_replaced(read, driver, updates):
    error = "CUDA failure 35: CUDA driver version is insufficient for CUDA runtime version"
    cause = first(read(f"{error}\nNvidia driver {driver}, with CUDA 12\n"))
    assert cause.advice.startswith("Update the driver") == updates
    assert cause.confidence == ("likely" if updates else "possible")


def test_a_build_that_fails_later_did_not_raise_an_earlier_error(read):
    log = raised("ModuleNotFoundError: No module named 'cupy'") + "$ pip install cupy\nFailed to build cupy\n"
    assert "--no-build-isolation" not in first(read(log)).advice
    assert "cupy is not installed" in first(read(log)).message


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("CUFFT_INTERNAL_ERROR", "toolkit-mismatch"),
        ("CUDNN_STATUS_INTERNAL_ERROR", "cudnn-mismatch"),
        ("cudaErrorNoDevice", "toolkit-mismatch"),
    ],
)
def test_an_error_that_a_compiler_suggests_was_not_raised(read, name, code):
    log = f"a.cu:3:8: error: 'cudaOld' was not declared in this scope; did you mean '{name}'?\n   |  {name}\n"
    assert {cause.code for cause in read(log).findings} == {code}
    assert "only its words" in first(read(log)).message


def test_a_missing_library_is_named_beside_another_that_needs_it(read):
    log = "libcufft.so.10: cannot open shared object file, b.so: libown.so: cannot open shared object file"
    assert "libcufft.so.10" in first(read(log)).message


def test_a_hosted_notebook_is_not_told_to_install_a_driver(read):
    log = 'File "/content/train.py", line 3\nRuntimeError: Found no NVIDIA driver on your system.\n'
    assert [cause.code for cause in read(log).findings] == ["gpu-hidden"]
    assert first(read(log + "GPU: Tesla T4\n")).code != "gpu-hidden"
    assert first(read(log.replace("/content/", "") + "It works on Colab.\n")).code != "gpu-hidden"


@pytest.mark.parametrize(
    ("log", "code"),
    [
        ('msg="could not select device driver \\"cdi\\" with capabilities: [[]]"', "gpu-hidden"),
        ("ImportError: No module named torch.fx", "package-mismatch"),
        ("ImportError: No module named tensorflow", "missing-library"),
        (
            "W op.cc:17] OP_REQUIRES failed : OOM when allocating tensor with shape[4] on GPU_0_bfc\n"
            "Traceback (most recent call last):",
            "out-of-memory",
        ),
        (
            raised('  File "cupy/cuda/device.pyx", line 1\nImportError: DLL load failed', "cupy"),
            "missing-library",
        ),
    ],
)
def test_an_error_is_read_as_services_old_pythons_and_cython_print_it(read, log, code):
    assert (first(read(log)).code, first(read(log)).severity) == (code, "error")


def test_a_harmless_line_does_not_clear_a_log_with_an_unknown_error(read):
    harmless = "Unable to initialize backend 'tpu': no client\n"
    assert read(harmless).status != "unknown"
    assert read(harmless + "Error while fetching the result.\n").status == "unknown"


def test_a_harmless_line_does_not_clear_a_tools_fatal_error(read):
    harmless = (
        "nvcc warning : The 'sm_35' architectures are deprecated, and may be removed in a future release\n"
    )
    assert (
        read("fatbinary fatal   : 'a.cubin' is not in 'keyword=value' format\n" + harmless).status
        == "unknown"
    )


def test_a_chosen_device_comes_before_a_broken_driver(read):
    error = "CUDA error: no CUDA-capable device is detected\n"
    assert first(read(error)).code == "driver-broken"
    assert first(read("CUDA_VISIBLE_DEVICES=2 ./serve\n" + error)).code == "gpu-hidden"


@pytest.mark.parametrize(
    ("story", "error", "says"),
    [
        ("It happens after a few days.", "CUDA_ERROR_NO_DEVICE", "loses a GPU that it had"),
        ("It happens after a suspend.", "CUDA error: unspecified launch failure", "in a bad state"),
        ("My laptop was suspended overnight.", "CUDA_ERROR_NO_DEVICE", "in a bad state"),
        ("The service stops working at some point.", "CUDA_ERROR_NO_DEVICE", "loses a GPU that it had"),
        ("It crashes whenever I import it.", "what(): std::bad_alloc", "compiled against another build"),
        ("I updated the driver today.", "Failed to initialize NVML: Unknown Error", "different versions"),
    ],
)
def test_what_is_told_of_a_fault_decides_between_its_causes(read, story, error, says):
    assert says in first(read(f"{story}\n{error}\n")).message
    assert says not in first(read(f"{error}\n")).message


@pytest.mark.parametrize(
    "story",
    [
        "Mining suspended.",
        "The job is suspended by the scheduler.",
        "from sleep_stages import model",
        "I sometimes train on Colab. The error is below.",
        "Some weights are randomly initialized",
        "At some point I installed conda.",
    ],
)
def test_the_same_words_said_of_something_else_decide_nothing(read, story):
    error = "CUDA error: no CUDA-capable device is detected\n"
    assert first(read(f"{story}\n{error}")).message == first(read(error)).message


def test_a_setup_script_that_is_only_mentioned_did_not_raise_the_error(read):
    log = "python setup.py develop\npython demo.py\nModuleNotFoundError: No module named 'torch_scatter'\n"
    assert first(read(log)).message.startswith("The module torch_scatter is not installed")


def test_a_build_script_is_not_named_after_the_module_that_it_lacks(read):
    log = "File \"setup.py\", line 3, in <module>\nModuleNotFoundError: No module named 'torch'\n"
    assert first(read(log)).message.startswith("The build script of the package imports torch")


def test_a_package_that_lacks_a_part_of_itself_is_not_blamed_on_its_caller(read):
    error = "ModuleNotFoundError: No module named 'torch_scatter.utils'"
    assert first(read(raised(error, "torch_scatter"))).message.startswith("A part of torch_scatter is absent")
    assert "that vllm uses" in first(read(raised(error, "vllm"))).message
    lookup = raised("AttributeError: module 'torch' has no attribute 'xpu'", "vllm", "torch")
    assert "that vllm uses" in first(read(lookup)).message


def test_a_traceback_that_is_copied_from_colab_has_frames(read):
    frame = "[/content/torch2trt/torch2trt/dataset.py](https://localhost:8080/#) in <module>\n"
    error = "ModuleNotFoundError: No module named 'torch2trt.flattener'\n"
    assert first(read(frame + error)).message.startswith("A part of torch2trt is absent")


def test_an_assertion_without_a_message_is_read_by_its_condition(read):
    log = "    assert is_fa_version_supported(self.fa_version)\nAssertionError\n"
    assert "needs a newer GPU" in first(read(log)).message
    assert not read("    assert len(rows) == 3\nAssertionError\n").findings


def test_an_illegal_instruction_on_a_jetson_is_not_put_down_to_avx(read):
    error = "Illegal instruction (core dumped)\n"
    assert "NumPy 1.19.5" in first(read("On a Jetson Nano:\n" + error)).message
    assert "AVX" in first(read(error)).message


def test_a_package_that_is_imported_from_its_source_folder_is_told_so(read):
    error = "ImportError: cannot import name '_C' from 'pytorch3d' ({}/pytorch3d/__init__.py)\n"
    assert "from a source folder" in first(read(error.format("/work/pytorch3d"))).message
    assert "from a source folder" not in first(read(error.format("/venv/lib/site-packages"))).message


def test_a_title_that_cuts_an_error_short_does_not_outweigh_it(read):
    title = "cannot import name 'Config' from 'mmcv'"
    assert first(read(f"{title}\nImportError: {title} (unknown location)\n")).code == "shadowed-library"
    assert first(read(f"{title}\n")).code == "package-mismatch"


@pytest.mark.parametrize(
    ("error", "code"),
    [
        ("No module named 'deepspeed.launcher'; 'deepspeed' is not a package", "shadowed-library"),
        ("ImportError: libcuml.so: cannot open shared object file", "missing-library"),
        ("ImportError: DLL load failed while importing raster_kernel: 지정된 프로시저", "package-mismatch"),
        (
            "ERROR: triton-2.0.0-cp310-cp310-win_amd64.whl is not a supported wheel on this platform.",
            "python-mismatch",
        ),
        ("requirements not met:unsatisfied condition:cuda>=11.4(cuda=10.2)", "driver-too-old"),
        (
            'error: no instance of overloaded function "atomicAdd" matches the argument list',
            "arch-not-in-build",
        ),
    ],
)
def test_a_known_error_is_read_of_other_packages_and_in_a_shorter_form(read, error, code):
    assert first(read(error + "\n")).code == code


def test_a_containers_exit_does_not_hide_the_error_before_it(read):
    assert read("KeyError: 'label'\nweb-1 exited with code 1\n").last_error.line == 1


def test_a_container_that_sees_no_gpu_is_not_told_to_replace_torch(read):
    log = "singularity shell nemo.sif\nMisconfigurationException: You requested GPUs: [0]\n"
    assert first(read(log + " But your machine only has: []\n")).code == "gpu-hidden"


@pytest.mark.parametrize(
    ("message", "code"),
    [
        (
            "ImportError: FP8 loading requires accelerate (`pip install --upgrade accelerate`)",
            "missing-library",
        ),
        ("ImportError: This sampler requires 'pyg-lib'", "missing-library"),
        ("RuntimeError: `kernels` has to be installed for this layer", "missing-library"),
        (
            "ValueError: Only te>=1.11.0 has FP8 support, but your version is 1.9.0. Please upgrade te.",
            "package-mismatch",
        ),
        ("ImportError: Found nvtx 0.1.0, but at least version 0.2.0 is needed.", "package-mismatch"),
        ("AssertionError: Expected SM90+ for this kernel", "arch-not-in-build"),
        ("ValueError: Unsupported conversion from xyxy to yxyx", None),
        ("ValueError: SM100 forward requires tile_m=128, got 64", None),
        ("RuntimeError: Index scoring requires CUDA metadata.", None),
    ],
)
def test_a_package_that_asks_for_something_is_read_by_what_it_asks_for(read, message, code):
    assert [cause.code for cause in read(raised(message, "torch")).findings[:1]] == [code] * bool(code)
