import subprocess
import sys

SCRIPT = """
import sys
from sitekit.system.imports import enable_fast_imports, import_prediction_libraries
enable_fast_imports()
import_prediction_libraries()
names = {"nmrglue", "pybaselines", "scipy.signal", "scipy.stats", "scipy.optimize", "sklearn", "pandas"}
print(sorted(names & sys.modules.keys()))
import pybaselines.utils, scipy.signal, scipy.special
print(pybaselines.utils.convolve([1, 2], [1, 1]).tolist(), scipy.special.expit(0), type(scipy.signal).__name__)
"""


def test_deferred_modules_are_not_loaded_and_still_work_on_first_use():
    output = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True).stdout
    assert output.splitlines() == ["['nmrglue', 'pybaselines']", "[1, 3, 2] 0.5 module"]
