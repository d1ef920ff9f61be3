"""The jobs on which kbundle meets its peers, with the goal for each."""

import filecmp
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import rocsparse
from measure import OUT, STDOUT, Contender, printed_json, verified
from rocsparse import Bundle
from tools import (
    BUNDLER,
    CLANG,
    CUOBJDUMP,
    INTEL,
    KBUNDLE,
    OBJDUMP,
    PACKAGER,
    READOBJ,
    ROCSPARSE,
    WORK,
    WRAPPER,
    Command,
    ask_kbundle,
    cached,
    cuda_library,
    digests,
    empty_directory,
    release,
    run,
)

HOST = "x86_64-unknown-linux-gnu"
PLAIN, COMPRESSED = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"


@dataclass
class Peer:
    contender: Contender
    speedup: float  # the least by which kbundle is to be faster; 0.8 is "within 1.25×"
    growth: float | None = None  # the most by which kbundle's output may be larger


@dataclass
class Race:
    ours: Contender
    peers: list[Peer]
    megabytes: int
    repeats: int = 1  # for each round, where a run is too short to be steady


def kbundle(words: Command, is_right: Callable[[], bool]) -> Contender:
    return Contender("kbundle", [[KBUNDLE, *words]], is_right)


def printed(pattern: str) -> list[str]:
    return sorted(re.findall(pattern, STDOUT.read_text(), re.MULTILINE))


def payload_digests(*containers: Path) -> list[str]:
    images = ask_kbundle("list", "--digests", *containers)["images"]
    return sorted(image["sha256"] for image in images)


def bundling(
    bundle: Bundle, output: str | Path, *flags: str, tool: str | Path = BUNDLER
) -> Command:
    targets = ",".join([f"host-{HOST}", *bundle])
    inputs = [f"-input={file}" for file in ["/dev/null", *bundle.values()]]
    fixed = ["-type=o", "-bundle-align=4096"]
    return [tool, *fixed, *flags, f"-targets={targets}", *inputs, f"-output={output}"]


def unbundling(container: str | Path, *labels: str) -> Command:
    """Each image goes to a file that has its label as name."""
    outputs = [f"-output={label}" for label in labels]
    targets = ",".join(labels)
    return [BUNDLER, "-type=o", "-unbundle", f"-input={container}", f"-targets={targets}", *outputs]


def wrote(bundle: Bundle, magic: bytes) -> Callable[[], bool]:
    def is_right() -> bool:
        run(unbundling("x.hipfb", *bundle), OUT)
        return (OUT / "x.hipfb").read_bytes().startswith(magic) and all(
            filecmp.cmp(OUT / label, file, shallow=False) for label, file in bundle.items()
        )

    return is_right


def copying(file: str | Path) -> Contender:
    return Contender(
        "`cp`", [["cp", file, "copy"]], lambda: filecmp.cmp(file, OUT / "copy", shallow=False)
    )


def write_small() -> Race:
    bundle = rocsparse.small()
    is_right = wrote(bundle, PLAIN)
    intel = bundling(bundle, "x.hipfb", tool=INTEL / "clang-offload-bundler")
    peers = [
        Peer(Contender("bundler 22", [bundling(bundle, "x.hipfb")], is_right), 10),
        Peer(Contender("Intel's bundler", [intel], is_right), 1.5),
    ]
    ours = kbundle(["bundle", *bundle.values(), "-o", "x.hipfb"], is_right)
    return Race(ours, peers, 8, repeats=10)


def write_big() -> Race:
    bundle = rocsparse.big()
    is_right = wrote(bundle, PLAIN)
    cat = Contender(
        "`cat`",
        [["cat", *bundle.values()]],
        lambda: STDOUT.read_bytes() == b"".join(file.read_bytes() for file in bundle.values()),
    )
    bundler = Contender("bundler 22", [bundling(bundle, "x.hipfb")], is_right)
    ours = kbundle(["bundle", *bundle.values(), "-o", "x.hipfb"], is_right)
    return Race(ours, [Peer(bundler, 3.5), Peer(cat, 0.8)], 16)


def write_big_compressed() -> Race:
    bundle = rocsparse.big()
    is_right = wrote(bundle, COMPRESSED)
    bundler = Contender("bundler 22", [bundling(bundle, "x.hipfb", "-compress")], is_right)
    ours = kbundle(["bundle", *bundle.values(), "--compress", "-o", "x.hipfb"], is_right)
    return Race(ours, [Peer(bundler, 2, growth=0.02)], 200)


def wrap_big() -> Race:
    files = list(rocsparse.big().values())

    def is_right() -> bool:
        return payload_digests(OUT / "x.o") == digests(files)

    # A file that follows another without options between them would be taken for its manifest.
    images = [word for file in files for word in ("-target=amdgcn", "-format=native", str(file))]
    commands: list[Command] = [
        [INTEL / "clang-offload-wrapper", "-o=x.bc", f"-host={HOST}", "-kind=sycl", *images],
        [INTEL / "clang", "-c", "x.bc", "-o", "x.o"],
    ]
    intel = Contender("Intel's wrapper and `clang -c`", commands, is_right)
    return Race(kbundle(["bundle", *files, "-o", "x.o"], is_right), [Peer(intel, 25)], 32)


def holds_big(symbol: str) -> Callable[[], bool]:
    """Whether x.o has the big bundle's code objects, and the symbol."""
    expected = digests(rocsparse.big().values())

    def is_right() -> bool:
        names = run(["nm", "--format=just-symbols", "x.o"], OUT).split()
        return payload_digests(OUT / "x.o") == expected and symbol in names

    return is_right


def hip_object() -> Race:
    bundle = rocsparse.big()
    is_right = holds_big("__hip_fatbin")
    # Clang's own link gives the assembler lines like these.
    source = (
        '.section .hip_fatbin,"a",@progbits\n.globl __hip_fatbin\n.p2align 12\n'
        '__hip_fatbin:\n.incbin "x.hipfb"\n'
    )
    llvm = Contender(
        "bundler 22 and `clang -c`",
        [bundling(bundle, "x.hipfb"), [CLANG, "-c", "x.s", "-o", "x.o"]],
        is_right,
        prepare=lambda: (OUT / "x.s").write_text(source),
    )
    ours = kbundle(["link", *bundle.values(), "--emit", "hip-object", "-o", "x.o"], is_right)
    return Race(ours, [Peer(llvm, 4)], 16)


def openmp_object() -> Race:
    bundle = rocsparse.big()
    is_right = holds_big("__tgt_register_lib")

    # LLVM's wrapper takes offload binaries, and the time to make those is not counted.
    def package(directory: Path) -> None:
        for number, (label, file) in enumerate(bundle.items()):
            image = f"file={file},triple=amdgcn-amd-amdhsa,arch={label.split('--')[1]},kind=openmp"
            run([PACKAGER, f"--image={image}", "-o", directory / f"{number}.offload"])

    binaries = sorted(cached("big-openmp", package).iterdir())
    commands: list[Command] = [
        [WRAPPER, "--kind=openmp", f"--triple={HOST}", "-o", "x.bc", *binaries],
        [CLANG, "-c", "x.bc", "-o", "x.o"],
    ]
    llvm = Contender("wrapper 22 and `clang -c`", commands, is_right)
    ours = kbundle(["link", *bundle.values(), "--emit", "openmp-object", "-o", "x.o"], is_right)
    return Race(ours, [Peer(llvm, 20)], 16)


def extract_one() -> Race:
    bundle = rocsparse.big()
    target = "gfx90a:xnack-"  # stored against its twin, which has a base of its own
    label = f"hipv4-amdgcn-amd-amdhsa--{target}"
    theirs = cached("big", lambda where: run(bundling(bundle, where / "x.hipfb", "-compress")))
    ours = empty_directory(WORK / "own") / "big.kb"
    run([KBUNDLE, "bundle", *bundle.values(), "--compress", "-o", ours])

    def is_in(file: Path) -> Callable[[], bool]:
        return lambda: filecmp.cmp(file, bundle[label], shallow=False)

    bundler = Contender("bundler 22", [unbundling(theirs / "x.hipfb", label)], is_in(OUT / label))
    words: Command = ["unbundle", ours, "--target", target, "--stdout"]
    return Race(kbundle(words, is_in(STDOUT)), [Peer(bundler, 4)], 64)


def list_rocsparse() -> Race:
    def is_right() -> bool:
        return printed(r"\b(gfx\w+(?::xnack[-+])?)\s") == rocsparse.targets()

    readobj = Contender("`llvm-readobj`", [[READOBJ, "--offloading", ROCSPARSE]], is_right)
    return Race(kbundle(["list", "--all", ROCSPARSE], is_right), [Peer(readobj, 25)], 16)


def unbundle_rocsparse() -> Race:
    def is_right() -> bool:
        return digests(OUT.glob("*gfx*")) == rocsparse.all_digests()

    # It writes beside its input.
    objdump = Contender(
        "`llvm-objdump`",
        [[OBJDUMP, "--offloading", "lib"]],
        is_right,
        prepare=lambda: (OUT / "lib").symlink_to(ROCSPARSE),
    )
    ours = kbundle(["unbundle", ROCSPARSE, "-o", "."], is_right)
    return Race(ours, [Peer(objdump, 2.5), Peer(copying(ROCSPARSE), 0.8)], 64)


def kernels_of_rocsparse() -> Race:
    names = rocsparse.kernel_names()
    ours = kbundle(
        ["kernels", "--json", ROCSPARSE],
        lambda: sorted(kernel["name"] for kernel in printed_json()["kernels"]) == names,
    )
    readobj = Contender(
        "`llvm-readobj --notes`",
        [[READOBJ, "--notes", *rocsparse.files()]],
        lambda: rocsparse.names_in_notes(STDOUT.read_text()) == names,
    )
    return Race(ours, [Peer(readobj, 15)], 64)


def verify_rocsparse() -> Race:
    ours = kbundle(["verify", "--json", ROCSPARSE], lambda: verified(rocsparse.IMAGE_COUNT))
    return Race(ours, [Peer(copying(ROCSPARSE), 1)], 64)


def compress_rocsparse() -> Race:
    def is_right() -> bool:
        return payload_digests(*OUT.glob("x*")) == rocsparse.all_digests()

    bundles = rocsparse.bundles()
    commands = [bundling(each, f"x{i}.hipfb", "-compress") for i, each in enumerate(bundles)]
    bundler = Contender("bundler 22 on each bundle", commands, is_right)
    ours = kbundle(["bundle", "--spec", rocsparse.spec(), "--compress", "-o", "x.kb"], is_right)
    return Race(ours, [Peer(bundler, 3, growth=0.05)], 256)


def list_cublaslt() -> Race:
    library = cuda_library("cublasLt")
    listing: Command = [CUOBJDUMP, "-lelf", "-lptx", library]
    # cuobjdump leaves out the suffix f.
    their_row, our_row = r"\.(sm_\d+a?)\.(?:cubin|ptx)$", r"\b(sm_\d+a?)f?\s"
    targets = sorted(re.findall(their_row, run(listing), re.MULTILINE))
    words: Command = ["list", "--all", "--no-scan", library]
    ours = kbundle(words, lambda: printed(our_row) == targets != [])
    cuobjdump = Contender("`cuobjdump`", [listing], lambda: printed(their_row) == targets)
    return Race(ours, [Peer(cuobjdump, 100)], 16)


def search(name: str, speedup: float) -> Race:
    library = cuda_library(name)
    registered = len(ask_kbundle("list", "--no-scan", library)["images"])

    def is_right() -> bool:
        counts = re.search(r"^(\d+) images \((\d+) embedded\)", STDOUT.read_text(), re.MULTILINE)
        return counts is not None and int(counts[1]) - int(counts[2]) == registered

    reading: Command = ["sh", "-c", 'exec cat "$0" >/dev/null', library]
    cat = Contender("`cat` to /dev/null", [reading], lambda: STDOUT.stat().st_size == 0)
    return Race(kbundle(["list", library], is_right), [Peer(cat, speedup)], 32, repeats=3)


def cubins_of_cublas() -> Race:
    library = cuda_library("cublas")
    extraction: Command = [CUOBJDUMP, "-xelf", "all", library]
    run(extraction, empty_directory(OUT))
    cubins = digests(OUT.glob("*.cubin"))

    def is_right() -> bool:
        return digests(OUT.glob("*.cubin")) == cubins != []

    ours = kbundle(["unbundle", library, "--format", "cubin", "-o", "."], is_right)
    return Race(ours, [Peer(Contender("`cuobjdump`", [extraction], is_right), 2)], 64)


def llama_library(version: int) -> Path:
    return max(release(f"llama.cpp-{version}").glob("lib/libggml-cuda.so.*"))


def resource_usage(*libraries: Path) -> tuple[Contender, list[list[str]]]:
    """Also gives the kernels that cuobjdump finds in the cubins of each library."""
    row = r"^ Function (\S+):$"
    commands: list[Command] = [[CUOBJDUMP, "-res-usage", library] for library in libraries]
    names = [sorted(re.findall(row, run(command), re.MULTILINE)) for command in commands]
    title = "`cuobjdump -res-usage`" + (" on both" if len(libraries) > 1 else "")
    return Contender(title, commands, lambda: printed(row) == names[-1] != []), names


def kernels_of_llama() -> Race:
    library = llama_library(7880)
    cuobjdump, (names,) = resource_usage(library)

    # Only kbundle reads the PTX too, which is the code for sm_80.
    def is_right() -> bool:
        kernels = printed_json()["kernels"]
        in_ptx = {kernel["name"] for kernel in kernels if kernel["target"] == "sm_80"}
        in_cubins = sorted(kernel["name"] for kernel in kernels if kernel["target"] != "sm_80")
        return in_cubins == names and in_ptx == set(names)

    return Race(kbundle(["kernels", "--json", library], is_right), [Peer(cuobjdump, 1.5)], 64)


def diff_of_llama() -> Race:
    libraries = llama_library(7700), llama_library(7880)
    cuobjdump, (old, new) = resource_usage(*libraries)
    # A name with _INTERNAL_ has a hash that differs in each build.
    added = {name for name in set(new) - set(old) if "_INTERNAL_" not in name}

    def is_right() -> bool:
        return printed(r"^ *(\d+) .*  total$") == [str(len(added))]

    ours = Contender("kbundle", [[KBUNDLE, "diff", *libraries]], is_right, status=1)
    return Race(ours, [Peer(cuobjdump, 1)], 128)


def kernels_for_a_device() -> Race:
    words: Command = ["kernels", llama_library(7880), "--kernel", "rms_norm*"]
    by_target: Command = [KBUNDLE, *words, "--target", "sm_86"]
    table = run(by_target)

    def is_right() -> bool:
        return STDOUT.read_text() == table

    peer = Peer(Contender("the same with `--target`", [by_target], is_right), 0.67)
    return Race(kbundle([*words, "--device", "sm_86"], is_right), [peer], 64, repeats=3)


def verify_rocblas_package() -> Race:
    package = release("rocblas.deb")
    unpacking: Command = ["sh", "-c", 'exec dpkg --fsys-tarfile "$0" >/dev/null', package]
    dpkg = Contender("`dpkg --fsys-tarfile`", [unpacking], lambda: STDOUT.stat().st_size == 0)
    ours = kbundle(["verify", "--json", package], lambda: verified(670))
    return Race(ours, [Peer(dpkg, 0.77)], 320)


def coverage_of_releases() -> Race:
    releases = [release(name) for name in ("libtorch", "nccl", "rocblas")]
    expected = {"sm_75": "partial", "sm_100": "native", "gfx90a": "native", "gfx1010": "partial"}
    ours = kbundle(
        ["coverage", "--json", *releases],
        lambda: expected.items() <= printed_json()["release"].items(),
    )
    script = 'exec find "$@" -type f -exec cat {} + >/dev/null'
    reading: Command = ["sh", "-c", script, "sh", *releases]
    cat = Contender("`cat` to /dev/null", [reading], lambda: STDOUT.stat().st_size == 0)
    return Race(ours, [Peer(cat, 2)], 64)


def prune_libtorch() -> Race:
    library = release("libtorch") / "lib/libtorch_cuda.so"
    best = ask_kbundle("list", "--digests", "--device", "sm_86", library)["images"]
    kept = sorted(image["sha256"] for image in best)
    words: Command = ["prune", library, "--keep", "sm_86", "--best", "-o", "x.so"]
    ours = kbundle(words, lambda: payload_digests(OUT / "x.so") == kept != [])
    return Race(ours, [Peer(copying(library), 0.25)], 256)


RACES: dict[str, Callable[[], Race]] = {
    "write the small bundle": write_small,
    "write the big bundle": write_big,
    "write the big bundle, compressed": write_big_compressed,
    "wrap it as a SYCL object": wrap_big,
    "link it as a HIP object": hip_object,
    "link it as an OpenMP object": openmp_object,
    "one image out of it, compressed": extract_one,
    "list rocSPARSE": list_rocsparse,
    "unbundle rocSPARSE": unbundle_rocsparse,
    "kernels of rocSPARSE": kernels_of_rocsparse,
    "verify rocSPARSE": verify_rocsparse,
    "rocSPARSE to a compressed .kb": compress_rocsparse,
    "verify rocBLAS's .deb": verify_rocblas_package,
    "coverage of libtorch, NCCL and rocBLAS": coverage_of_releases,
    "list cuFFT": lambda: search("cufft", 0.33),
    "list cuBLASLt": lambda: search("cublasLt", 0.67),
    "list cuBLASLt, --no-scan": list_cublaslt,
    "all cubins of cuBLAS": cubins_of_cublas,
    "kernels of llama.cpp": kernels_of_llama,
    "some kernels of llama.cpp, by `--device`": kernels_for_a_device,
    "diff of two versions of llama.cpp": diff_of_llama,
    "prune libtorch_cuda": prune_libtorch,
}
