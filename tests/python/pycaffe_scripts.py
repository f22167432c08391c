"""Runs the scripts in pycaffe/. Run it to record what they give under Caffe 1.0:

python3 tests/python/pycaffe_scripts.py PYTHON_WITH_CAFFE
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(__file__).parent / "pycaffe"
RECORDED = FOLDER / "caffe_results.json"
SCRIPTS = ["classification", "net_surgery", "solver_steps", "net_spec", "python_layer"]


def run_script(name, python, folder, first_line="import lungo as caffe"):
    for script in FOLDER.glob("*.py"):
        text = script.read_text().replace("import lungo as caffe", first_line)
        (folder / script.name).write_text(text)
    done = subprocess.run([python, f"{name}.py"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout, parse_float=lambda text: float(f"{float(text):.7g}"))


if __name__ == "__main__":
    lines = []
    for name in SCRIPTS:
        with tempfile.TemporaryDirectory() as folder:
            results = run_script(name, sys.argv[1], Path(folder), "import caffe")
        lines.append(f'"{name}": {json.dumps(results)}')
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
