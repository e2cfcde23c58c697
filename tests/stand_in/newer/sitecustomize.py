"""Gives the installed Triton-Ascend 3.2.0 the habits of a release that is not on PyPI, as its source shows
them.

STAND_IN_RELEASE is `triton-ascend==3.2.1`, `==3.2.2`, `==3.6.0` or `flagtree==0.5.0`. From 3.2.1 the wheel
has its own compiler, here the folder STAND_IN_BUNDLED, and runs it in an environment that starts with that
folder. From 3.2.2 blocks are looped over and the options' hash reads CANN's files. 3.6 asks the device about
limits for a 950.
"""

import os
from importlib import machinery, metadata

PACKAGE, VERSION = os.environ["STAND_IN_RELEASE"].split("==")
RELEASE = VERSION if PACKAGE == "triton-ascend" else "3.2.0"
BUNDLED = """
def _get_npucompiler_path():
    folder = os.environ["STAND_IN_BUNDLED"]
    return f"{folder}/bishengir-compile", {**os.environ, "PATH": f"{folder}:{os.environ['PATH']}"}

def _before_3_2_1():"""
CANN_HASH = """
def get_cann_version_file_hash():
    if "ASCEND_HOME_PATH" not in os.environ:
        raise EnvironmentError("ASCEND_HOME_PATH is not set")
    return "cann"

def min_dot_size("""
# From which release, in which file, what becomes what.
EDITS = [
    ("3.2.1", "utils.py", "def _get_npucompiler_path() -> str:", BUNDLED),
    ("3.2.1", "utils.py", "bishengir_path = _get_npucompiler_path()", (
"bishengir_path, _ = "
"_get_npucompiler_path()"
)),
    ("3.2.1", "compiler.py", "_path = _get_npucompiler_path()", "_path, env = _get_npucompiler_path()"),
    ("3.2.1", "compiler.py", "run(cmd_list, capture", "run(cmd_list, env=locals().get('env'), capture"),
    ("3.2.1", "compiler.py", "enable_linearize: bool = False", "enable_ubuf_saving: bool = None"),
    ("3.2.2", "utils.py", '"TRITON_ALL_BLOCKS_PARALLEL", "false"', '"TRITON_ALL_BLOCKS_PARALLEL", "true"'),
    ("3.2.2", "compiler.py", "def min_dot_size(", CANN_HASH),
    ("3.2.2", "compiler.py", 'key = "_".join([f"{name}', 'key = get_cann_version_file_hash().join([f"{name}'),
    ("3.2.2", "compiler.py", "    stream: int = None", (
"    stream: int = None\n    "
"enable_dynamic_cv_pipeline: bool = False"
)),
    ("3.6", "compiler.py", "_910_95(linalg: str, metadata, opt):", (
"_910_95(linalg, metadata, opt):\n "
"   NPUUtils().has_device_limit()"
)),
]  # fmt: skip

get_code, version = machinery.SourceFileLoader.get_code, metadata.version


def edited_code(loader, name):
    edits = [
        edit for edit in EDITS if edit[0] <= RELEASE and loader.path.endswith(f"/backends/ascend/{edit[1]}")
    ]
    if not edits:
        return get_code(loader, name)
    text = loader.get_data(loader.path).decode()
    for _, _, old, new in edits:
        assert old in text, old
        text = text.replace(old, new)
    return compile(text, loader.path, "exec")


def renamed_version(name):
    if name == "triton-ascend" != PACKAGE:
        raise metadata.PackageNotFoundError(name)
    return VERSION if name == PACKAGE else version(name)


machinery.SourceFileLoader.get_code, metadata.version = edited_code, renamed_version
