"""Makes .venv-ros: ROS 2 on top of .venv, and the message packages that have no wheels.

`make install-ros` runs this with the Python of .venv.
"""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy

HERE = Path(__file__).resolve().parent
VENV = HERE.parents[2] / ".venv-ros"
BIN = VENV / "bin"

PACKAGE_XML = """\
<package format="3">
  <name>{name}</name>
  <version>0.0.0</version>
  <description>A stand-in for tests.</description>
  <maintainer email="nobody@example.com">nobody</maintainer>
  <license>none</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
"""

CMAKE_LISTS = """\
cmake_minimum_required(VERSION 3.20)
project({name})
foreach(package ament_cmake rosidl_default_generators {dependencies})
  find_package(${{package}} REQUIRED)
endforeach()
# rclpy uses only the C type supports, and the C++ ones are the slowest to compile.
list(FILTER AMENT_EXTENSIONS_rosidl_generate_idl_interfaces EXCLUDE REGEX "_cpp:")
rosidl_generate_interfaces({name} {files} DEPENDENCIES {dependencies})
ament_package()
"""


def main() -> None:
    make_venv()
    repair_cmake_files()
    packages = sorted((HERE / "interfaces").iterdir())
    print("Generating", ", ".join(package.name for package in packages), flush=True)
    with ThreadPoolExecutor() as pool:
        list(pool.map(generate, packages))


def make_venv() -> None:
    venv.create(VENV, clear=True, symlinks=True)
    pip = (sys.executable, "-m", "pip", "--disable-pip-version-check", "--python", BIN / "python")
    run(*pip, "install", "--no-deps", "--no-compile", "-r", HERE / "requirements.txt")

    # A bare path would skip the .pth files of .venv, and with them the editable robot_rl.
    shared = Path(sysconfig.get_path("purelib"))
    own = VENV / shared.relative_to(sys.prefix)
    (own / "venv.pth").write_text(f"import site; site.addsitedir({str(shared)!r})\n")

    launcher = Path(sys.prefix, "bin", "robot-rl").read_text()
    (BIN / "robot-rl").write_text(launcher.replace("/.venv/bin/", f"/{VENV.name}/bin/"))
    (BIN / "robot-rl").chmod(0o755)


def repair_cmake_files() -> None:
    """The wheels name the header folders of the machine that built them."""
    headers = f"{sysconfig.get_path('include')};{numpy.get_include()}"
    for path in VENV.glob("share/*/cmake/*_generator_pyExport.cmake"):
        path.write_text(re.sub(r'/opt/python/[^"]*', headers, path.read_text()))


def generate(package: Path) -> None:
    """Builds a folder of definitions as an ament package, and installs it into the venv."""
    files = sorted(package.glob("*/*"))
    # Services and actions need action_msgs without naming it.
    dependencies = {"action_msgs"}
    for file in files:
        dependencies.update(re.findall(r"^(\w+)/", file.read_text(), re.MULTILINE))
    cmake_lists = CMAKE_LISTS.format(
        name=package.name,
        dependencies=" ".join(sorted(dependencies)),
        files=" ".join(f'"{package}:{file.relative_to(package)}"' for file in files),
    )
    options = {
        "BUILD_TESTING": "OFF",
        "CMAKE_INSTALL_PREFIX": VENV,
        "CMAKE_PREFIX_PATH": VENV,
        "CMAKE_MAKE_PROGRAM": BIN / "ninja",
        "Python3_EXECUTABLE": BIN / "python",
    }
    defines = [f"-D{name}={value}" for name, value in options.items()]
    with tempfile.TemporaryDirectory() as folder:
        source, build = Path(folder), Path(folder, "build")
        (source / "package.xml").write_text(PACKAGE_XML.format(name=package.name))
        (source / "CMakeLists.txt").write_text(cmake_lists)
        # Without a build type nothing is optimised, which is the quickest.
        run(BIN / "cmake", "-S", source, "-B", build, "-G", "Ninja", *defines)
        run(BIN / "ninja", "-C", build, f"-j{len(os.sched_getaffinity(0))}", "install")


def run(*command: str | Path) -> None:
    """Shows the output only on failure, because the packages build side by side."""
    result = subprocess.run(
        command,
        env={**os.environ, "AMENT_PREFIX_PATH": str(VENV)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if result.returncode:
        sys.exit(f"{result.stdout}\nThis failed: {' '.join(map(str, command))}")


if __name__ == "__main__":
    main()
