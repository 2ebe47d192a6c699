"""Installs the C libraries, and builds programs against them outside the checkout."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import sprat
from native_build import BUILD, cached, compile_binary, needs_libraries
from small_models import LAYER, LAYER_WEIGHT, layer, save

pytestmark = needs_libraries

ROOT = Path(__file__).parents[2]
WARNINGS = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]
C99 = ["cc", "-std=c99", *WARNINGS]
ONES = np.ones((1, 7), np.float32)


def call(*words, **environment):
    done = subprocess.run(
        [str(word) for word in words],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def assert_prints_layer(text, x=ONES):
    np.testing.assert_allclose(np.array(text.split(), float), layer(x)[0], rtol=1e-4, atol=1e-5)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after the install, as an unpacked archive would be."""
    first = tmp_path_factory.mktemp("installed") / "first"
    call(cached("CMAKE_COMMAND"), "--install", BUILD, "--prefix", first)
    return first.rename(first.with_name("moved"))


@pytest.fixture(scope="module")
def libraries(prefix):
    return prefix / cached("CMAKE_INSTALL_LIBDIR")


@pytest.fixture
def project(folder):
    shutil.copytree(ROOT / "examples", folder, dirs_exist_ok=True)
    compile_binary(main=Path(save(LAYER, w=LAYER_WEIGHT)).read_bytes())
    return folder


def build_with_cmake(prefix, *options):
    cmake = cached("CMAKE_COMMAND")
    call(cmake, "-GNinja", "-S.", "-Bout", f"-DCMAKE_PREFIX_PATH={prefix}", *options)
    call(cmake, "--build", "out")


def test_examples_build_with_find_package(prefix, project):
    flags = shlex.join(WARNINGS)
    build_with_cmake(prefix, f"-DCMAKE_C_FLAGS={flags}", f"-DCMAKE_CXX_FLAGS={flags}")
    assert_prints_layer(call("out/compile_and_run", "model.onnx", "new.sprat").stdout)
    assert_prints_layer(call("out/run", "new.sprat").stdout)

    x = np.arange(7, dtype=np.float32)[None]
    done = call("out/memfd_weights", "new.sprat", *x[0])
    assert_prints_layer(done.stdout, x)
    assert re.findall(r"(\w+) section (\d)", done.stderr) == [("provided", "0"), ("released", "0")]


def test_a_project_without_cxx_links_the_archive(prefix, project):
    Path("CMakeLists.txt").write_text(
        """cmake_minimum_required(VERSION 3.21)
        project(app LANGUAGES C)
        find_package(sprat 99 QUIET)
        if(sprat_FOUND)
          message(FATAL_ERROR "the version is not checked")
        endif()
        find_package(sprat REQUIRED)
        add_executable(run run.c)
        target_link_libraries(run PRIVATE sprat::sprat_static)
        """
    )
    build_with_cmake(prefix)
    assert_prints_layer(call("out/run", "model.sprat").stdout)


@pytest.mark.parametrize(
    ("package", "static"), [("sprat", False), ("sprat_runtime", False), ("sprat_runtime", True)]
)
def test_c99_builds_with_pkg_config(libraries, project, package, static):
    query = ["pkg-config", "--cflags", "--libs", package, *["--static"] * static]
    flags = shlex.split(call(*query, PKG_CONFIG_PATH=libraries / "pkgconfig").stdout)
    call(*C99, "run.c", *["-static"] * static, *flags, "-o", "run")
    assert_prints_layer(call("./run", "model.sprat", LD_LIBRARY_PATH=libraries).stdout)
    assert (f"[lib{package}.so.0]" in call("readelf", "-d", "run").stdout) != static


def test_a_static_program_opens_no_driver(libraries, project):
    query = ["pkg-config", "--static", "--cflags", "--libs", "sprat_runtime"]
    flags = shlex.split(call(*query, PKG_CONFIG_PATH=libraries / "pkgconfig").stdout)
    call(*C99, "run.c", "-static", *flags, "-o", "run")
    options = {"backends": ["vulkan"], "keep_small_parts": True}
    sprat.load("model.onnx", **options).save("gpu.sprat")
    sprat.load("model.onnx", **options, cpu_fallback=True).save("either.sprat")
    refused = subprocess.run(["./run", "gpu.sprat"], capture_output=True, text=True)
    assert refused.returncode == 1
    assert "link it without -static" in refused.stderr
    assert_prints_layer(call("./run", "either.sprat").stdout)


def test_both_libraries_serve_one_process_through_dlopen(prefix, libraries, project):
    call(*C99, ROOT / "tests/c_api/with_dlopen.c", f"-I{prefix}/include", "-ldl", "-o", "app")
    both = [libraries / "libsprat.so.0", libraries / "libsprat_runtime.so.0"]
    done = call("./app", *both, "model.onnx", "new.sprat")
    *steps, values = done.stdout.splitlines()
    assert steps == [
        "compile in the runtime: unsupported",
        "compile: ok",
        "save: ok",
        "load: ok",
        "foreign handle: invalid_handle",
        "session: ok",
        "run: ok",
    ]
    assert "make a binary with `sprat compile`" in done.stderr
    assert_prints_layer(values)


@pytest.mark.parametrize("library", ["libsprat.so", "libsprat_runtime.so"])
def test_exactly_the_header_is_exported(prefix, libraries, library):
    header = (prefix / "include/sprat/sprat.h").read_text()
    declared = set(re.findall(r"^SPRAT_EXPORT [^(]*?(\w+)\(", header, re.MULTILINE))
    symbols = call("nm", "-D", "--defined-only", libraries / library).stdout
    assert {line.split()[-1] for line in symbols.splitlines()} == declared

    table = re.search(r"struct sprat_api {(.*?)}", header, re.DOTALL)[1]
    in_table = {f"sprat_{name}" for name in re.findall(r"\(\*(\w+)\)", table)}
    assert in_table == declared - {"sprat_get_api"}


def test_the_runtime_holds_no_compiler(libraries):
    def layers(library):
        symbols = call("nm", "-C", "--defined-only", libraries / library).stdout
        return set(re.findall(r"sprat::(onnx|passes|partition|compiler|cpu|format)::", symbols))

    assert layers("libsprat.so") >= {"onnx", "passes", "partition", "compiler"}
    assert layers("libsprat_runtime.so") == {"cpu", "format"}


@pytest.mark.skipif(cached("CMAKE_BUILD_TYPE") != "Release", reason="the limit is for a release")
def test_the_runtime_is_small(libraries, folder):
    def stripped_bytes(library):
        call("strip", library, "-o", "stripped.so")
        return Path("stripped.so").stat().st_size

    assert stripped_bytes(BUILD / "src/libraries/libruntime_without_vulkan.so") < 3_000_000
    assert stripped_bytes(libraries / "libsprat_runtime.so") < 4_000_000


def test_the_runner_and_the_licence_are_installed(prefix):
    version = call(prefix / "bin/sprat-run", "--version").stdout
    assert version == f"sprat-run {sprat.__version__}\n"
    assert (prefix / "share/doc/sprat/LICENSE").read_text() == (ROOT / "LICENSE").read_text()
