import os
import subprocess
import sys

COMPILE = """
from robot_rl.cli.environment import set_up_libraries
set_up_libraries()
import jax
print(jax.jit(lambda x: 2 * x)(21))
"""


def test_compiled_code_is_kept_and_neither_damage_nor_a_missing_cache_is_noticed(tmp_path):
    def compiled(home):
        kept = {k: v for k, v in os.environ.items() if k != "JAX_COMPILATION_CACHE_DIR"}
        own = {"XDG_CACHE_HOME": str(home), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
        done = subprocess.run([sys.executable, "-c", COMPILE], env=kept | own, capture_output=True)
        assert done.stdout == b"42\n" and b"cache" not in done.stderr

    compiled(tmp_path)
    (entry,) = tmp_path.glob("robot-rl/jax-*/*lambda*-cache")
    os.truncate(entry, 10)
    compiled(tmp_path)
    compiled(entry)  # No folder can be made under a file.
