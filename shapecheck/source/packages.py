"""What we know about the packages that learners import."""

import importlib.util
import sys

# They show things or talk to a service, which a network can do without. They are never imported.
DISPLAY = {
    "IPython", "bokeh", "ipywidgets", "livelossplot", "matplotlib", "mpl_toolkits", "plotly",
    "pylab", "seaborn", "tensorboardX", "tkinter", "turtle", "wandb",
    "marimo", "google", "pygame", "streamlit", "gradio", "PyQt4", "PyQt5", "PyQt6", "PySide6",
    "colorama", "termcolor", "tabulate", "prettytable", "graphviz", "mlflow", "import_ipynb",
    "kaggle", "gdown", "opendatasets", "scienceplots", "japanize_matplotlib", "celluloid",
    "dotenv", "future", "icecream", "loguru", "cowsay", "pyfiglet",
}  # fmt: skip

# They hand back the function or the iterable that they are given. They are never imported.
WRAPPERS = {"alive_progress", "fastprogress", "numba", "progressbar", "tqdm"}

# Never taken for a learner's lost helper module, whether or not they are installed.
WELL_KNOWN = DISPLAY | WRAPPERS | {
    "PIL", "autograd", "cupy", "cv2", "h5py", "imageio", "jax", "joblib", "keras",
    "numpy", "pandas", "scipy", "skimage", "sklearn", "sympy", "tensorflow", "theano", "torch",
    "torchvision", "beartype", "jaxtyping", "shapecheck", "typeguard",
}  # fmt: skip

_DISTRIBUTIONS = {
    "PIL": "pillow",
    "cv2": "opencv-python",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
}

# `from pylab import *` and the like bring NumPy's names with them.
BRING_NUMPY = {"pylab", "matplotlib/pylab", "scipy"}


def is_installed(package: str) -> bool:
    """Told without importing it. A bare folder on the path does not count."""
    if package in sys.modules:
        return True
    spec = importlib.util.find_spec(package) if package.isidentifier() else None
    return bool(spec and (spec.origin or package in WELL_KNOWN))


def install_advice(module: str) -> str:
    """Return the command that installs a well-known package. Another name may be anybody's."""
    top = module.partition(".")[0]
    is_missing = top in WELL_KNOWN and not is_installed(top)
    return f"; run `pip install {_DISTRIBUTIONS.get(top, top)}`" if is_missing else ""
