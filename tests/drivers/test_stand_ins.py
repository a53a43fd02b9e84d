"""Each program loads its data in a way that learners do, and sets `x` to what it found."""

from textwrap import dedent

import pytest
from support.running import executed, variables

IMPORTS = "import csv, glob, gzip, os, pickle, struct, numpy as np\n"

PLAIN = {
    "idx, compressed": (
        """
        with gzip.open("train-images-idx3-ubyte.gz") as f:
            X = np.frombuffer(f.read(), np.uint8, offset=16).reshape(-1, 784)
        with gzip.open("train-labels-idx1-ubyte.gz") as f:
            y = np.frombuffer(f.read(), np.uint8, offset=8)
        x = len(X) == len(y), len(set(y))
        """,
        (True, 10),
    ),
    "idx, by its header": (
        """
        with open("data/t10k-images.idx3-ubyte", "rb") as f:
            magic, n, rows, columns = struct.unpack(">IIII", f.read(16))
            x = magic, np.fromfile(f, np.uint8).reshape(n, rows, columns).shape[1:]
        """,
        (2051, (28, 28)),
    ),
    "a count that is written into the code": (
        """
        with open("t10k-labels-idx1-ubyte", "rb") as f:
            x = np.frombuffer(f.read()[8:], np.uint8).reshape(10000, 1).shape
        """,
        (10000, 1),
    ),
    "lines of pixels": (
        """
        values = open("mnist_dataset/mnist_train.csv").readlines()[0].split(",")
        x = int(values[0]) < 10, np.asarray(values[1:], float).shape
        """,
        (True, (784,)),
    ),
    "Nielsen's pickle": (
        """
        a, b, c = pickle.load(gzip.open("../data/mnist.pkl.gz", "rb"), encoding="latin1")
        x = a[0].shape[1], a[0].max() <= 1, c[1].ndim
        """,
        (784, True, 1),
    ),
    "Nielsen's loader": (
        """
        import mnist_loader
        training, _, test = mnist_loader.load_data_wrapper()
        x = training[0][0].shape, training[0][1].shape, test[0][1].shape
        """,
        ((784, 1), (10, 1), ()),
    ),
    "Saito's loader": (
        """
        from dataset.mnist import load_mnist
        (X, t), _ = load_mnist(flatten=False, one_hot_label=True)
        x = X.shape[1:], t.shape[1]
        """,
        ((1, 28, 28), 10),
    ),
    "a CIFAR batch": (
        """
        batch = pickle.load(open("cifar-10-batches-py/data_batch_1", "rb"), encoding="bytes")
        x = batch[b"data"].shape[1], len(batch[b"labels"]) == len(batch[b"data"])
        """,
        (3072, True),
    ),
    "the course's cats": (
        """
        import h5py
        file = h5py.File("datasets/train_catvnoncat.h5", "r")
        x = file["train_set_x"][0].shape, file["train_set_y"][:].ndim, len(file["list_classes"])
        """,
        ((64, 64, 3), 1, 2),
    ),
    "the course's modules": (
        """
        from testCases import *
        from planar_utils import load_planar_dataset, plot_decision_boundary
        from dnn_app_utils_v3 import *
        X, Y = load_planar_dataset()
        plot_decision_boundary(None, X, Y)
        x = X.shape, Y.shape, len(load_data()[1]), len(relu(X))
        """,
        ((2, 400), (1, 400), 1, 2),
    ),
    "labels that come from scikit-learn, which a minus sign does not wrap around": (
        """
        import init_utils, opt_utils
        x = [int((-utils.load_dataset()[1]).min()) for utils in (init_utils, opt_utils)]
        """,
        [-1, -1],
    ),
    "the course's digits": (
        """
        from scipy.io import loadmat
        data = loadmat("ex4data1.mat")
        x = data["X"].shape[1], data["y"].reshape(5000, 1).shape, data["y"].max()
        """,
        (400, (5000, 1), 10),
    ),
    "the first TensorFlow tutorial's MNIST": (
        """
        from tensorflow.examples.tutorials.mnist import input_data
        X, Y = input_data.read_data_sets("data", one_hot=True).train.next_batch(8)
        x = X.shape, Y.shape
        """,
        ((8, 784), (8, 10)),
    ),
    "mlxtend's MNIST": (
        """
        from mlxtend.data import loadlocal_mnist
        X, y = loadlocal_mnist("train-images-idx3-ubyte", "train-labels-idx1-ubyte")
        x = X.shape[1], len(X) == len(y)
        """,
        (784, True),
    ),
    "a missing helper's CIFAR": (
        """
        from data_utils import load_CIFAR10
        X, y, _, _ = load_CIFAR10("cifar-10-batches-py")
        x = X.shape[1:], len(X) == len(y)
        """,
        ((32, 32, 3), True),
    ),
    "a pickle of pairs": (
        """
        data = pickle.load(open("train.pkl", "rb"))
        for example, label in data:
            x = np.ndim(example)
        """,
        1,
    ),
    "keras": (
        """
        import tensorflow as tf
        from keras.utils import np_utils
        (X, y), _ = tf.keras.datasets.fashion_mnist.load_data()
        x = X[0:1000].reshape(1000, 28 * 28).shape, np_utils.to_categorical(y).shape[1]
        """,
        ((1000, 784), 10),
    ),
    "torchvision": (
        """
        import torch
        from torchvision import datasets, transforms
        data = datasets.MNIST("data", download=True, transform=transforms.ToTensor())
        X, y = next(iter(torch.utils.data.DataLoader(data, batch_size=8)))
        x = X.view(8, -1).numpy().shape, data.data.numpy().shape[1:]
        """,
        ((8, 784), (28, 28)),
    ),
    "OpenML": (
        """
        from sklearn.datasets import fetch_openml
        X, y = fetch_openml("mnist_784", version=1, return_X_y=True, as_frame=False)
        x = X[:60000].shape[1], y.astype(int).max()
        """,
        (784, 9),
    ),
    "nnfs": (
        """
        import nnfs
        from nnfs.datasets import spiral_data
        nnfs.init()
        x = spiral_data(samples=100, classes=3)[0].shape
        """,
        (300, 2),
    ),
    "a download": (
        """
        from urllib import request
        if not os.path.exists("mnist.npz"):
            request.urlretrieve("https://example.invalid/mnist.npz", "mnist.npz")
        with np.load("mnist.npz") as f:
            x = f["x_train"].shape[1:], f["y_test"].ndim
        """,
        ((28, 28), 1),
    ),
    "a file that must exist": (
        """
        if not os.path.exists("mnist_train.csv"):
            raise FileNotFoundError("get the data first")
        x = np.loadtxt("mnist_train.csv", delimiter=",").shape[1]
        """,
        785,
    ),
    "columns by number": (
        """
        table = np.genfromtxt("readings.txt", delimiter=";", skip_header=1)
        x = table[:, 0:6].shape[1], set(table[:, 6])
        """,
        (6, {0, 1}),
    ),
    "layer sizes": (
        """
        X, y = np.load("X.npy"), np.load("y.npy")
        sizes = [13, 20, 3]
        x = (X @ np.ones((sizes[0], sizes[1]))).shape[1], set(y)
        """,
        (20, {0, 1, 2}),
    ),
    "a width that only a product shows": (
        """
        X = np.loadtxt("points.txt")[:, :-1]
        x = (np.c_[X, np.ones(len(X))] @ np.ones(9 + 8)).ndim
        """,
        1,
    ),
    "features and labels in two tables": (
        """
        X, y = np.loadtxt("train_x.txt"), np.loadtxt("train_y.txt")
        input_size, output_size = 7, 4
        x = X.shape[1], y.ndim, y.max()
        """,
        (7, 1, 3),
    ),
    "the csv module": (
        """
        names = {"Iris-setosa": 0, "Iris-versicolor": 1, "Iris-virginica": 2}
        rows = list(csv.reader(open("iris.data")))
        x = {names[row[4]] for row in rows}, len([float(v) for v in rows[0][:4]])
        """,
        ({0, 1, 2}, 4),
    ),
    "a known table whose classes come first": (
        """
        rows = np.loadtxt("wine.data", delimiter=",")
        x = rows.shape, set(rows[:, 0])
        """,
        ((178, 14), {1, 2, 3}),
    ),
    "text": (
        """
        text = open("input.txt").read()
        chars = sorted(set(text))
        x = len(text) > 1000, "e" in chars
        """,
        (True, True),
    ),
    "pictures by a pattern": (
        """
        import matplotlib.pyplot as plt
        x = {plt.imread(name).shape for name in glob.glob("mnist/7/*.png")}
        """,
        {(28, 28)},
    ),
    "an unknown loader": (
        """
        from my_tools import load_mnist_data
        X_train, y_train, X_test, y_test = load_mnist_data()
        x = X_train.shape[1], len(X_test) == len(y_test)
        """,
        (784, True),
    ),
}
WITH_PANDAS = {
    "Kaggle's digits": (
        """
        data = np.array(pd.read_csv("/kaggle/input/digit-recognizer/train.csv"))
        x = data[1000:].T[1:].shape[0], set(data[1000:, 0]) == set(range(10))
        """,
        (784, True),
    ),
    "named columns": (
        """
        df = pd.read_csv("customers.csv")
        df["plan"] = df["plan"].map({"free": 0, "paid": 1})
        df["age"] /= 100
        x = df[["age", "plan"]].to_numpy(float).shape[1], set(df["plan"]), set(df["churned"])
        """,
        (2, {0, 1}, {0, 1}),
    ),
    "all but the label": (
        """
        df = pd.read_csv("wine.csv", sep=";").drop(columns=["Id"])
        X, y = df.drop("quality", axis=1).values, df["quality"].values
        W = np.random.randn(11, 5)
        x = (X @ W).shape[1], y.dtype.kind
        """,
        (5, "i"),
    ),
    "columns as attributes": (
        """
        df = pd.read_csv("heart.csv")
        x = set(df.target.values), df.drop(["target"], axis=1).shape[1] > 1, df.age.ndim
        """,
        ({0, 1}, True, 1),
    ),
    "a known set under the author's names": (
        """
        df = pd.read_csv("https://example.invalid/iris.csv")
        x = df.iloc[:, :4].to_numpy(float).shape, pd.get_dummies(df["variety"]).shape
        """,
        ((150, 4), (150, 3)),
    ),
    "no header": (
        """
        df = pd.read_csv("scores.txt", header=None, names=["a", "b", "passed"])
        x = df.shape[1], set(df["passed"])
        """,
        (3, {0, 1}),
    ),
    "dropped columns": (
        """
        df = pd.read_csv("data.csv").drop(["id", "Unnamed: 32"], axis=1)
        y = np.where(df.diagnosis == "M", 1, 0)
        x = df.drop("diagnosis", axis=1).shape, set(y)
        """,
        ((569, 30), {0, 1}),
    ),
}


def first_clean(folder, script):
    """The first variant that runs without a crash, as the engine looks for it."""
    for variant in range(8):
        run = executed(folder, IMPORTS + dedent(script), variant=variant)
        if not (run.crashes and run.has_other_variant):
            break
    assert [(crash.place.source, crash.error) for crash in run.crashes] == []
    assert run.has_stand_in_data
    assert "--data" in next(note.help for note in run.notes if note.rule == "stand-in-data")
    return run.namespace["x"]


@pytest.mark.parametrize("name", PLAIN)
def test_missing_data_is_made_up_in_the_form_that_the_code_reads(tmp_path, name):
    script, expected = PLAIN[name]
    assert first_clean(tmp_path, script) == expected


@pytest.mark.parametrize("name", WITH_PANDAS)
def test_a_missing_table_has_the_columns_that_the_code_asks_for(tmp_path, name):
    script, expected = WITH_PANDAS[name]
    assert first_clean(tmp_path, "import pandas as pd\n" + dedent(script)) == expected


def test_missing_folders_of_pictures_are_made_up(tmp_path):
    script = """
        import matplotlib.pyplot as plt
        pictures = []
        for label in os.listdir("mnist_png"):
            for name in os.listdir(os.path.join("mnist_png", label)):
                pictures.append((int(label), plt.imread(os.path.join("mnist_png", label, name))))
        x = len({label for label, _ in pictures}), pictures[0][1].shape
    """
    assert first_clean(tmp_path, script) == (10, (28, 28))


def test_real_data_comes_first_and_each_run_gets_its_own_copy(tmp_path):
    script = IMPORTS + "x = np.loadtxt('mnist_train.csv', delimiter=','); x += 1"
    executed(tmp_path, script, {"mnist_train.csv": "1,2\n3,4\n"})
    for _ in range(2):
        run = executed(tmp_path, script)
        assert run.namespace["x"].tolist() == [[2, 3], [4, 5]]
        assert (run.stood_in, run.has_other_variant) == ([], False)


def test_a_path_from_another_machine_is_found_under_data(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/x.txt").write_text("7")
    script = r"x = open('C:\\Users\\me\\x.txt').read()"
    assert variables(tmp_path / "project", script, data=[tmp_path / "elsewhere"])["x"] == "7"


def test_saved_weights_are_never_made_up(tmp_path):
    script = IMPORTS + "try: x = np.load('weights.npy')\nexcept FileNotFoundError: x = 'fresh'"
    assert variables(tmp_path, script)["x"] == "fresh"


def test_stand_ins_depend_on_the_seed_and_not_on_comments(tmp_path):
    script = IMPORTS + "x = np.loadtxt('points.txt').tobytes()"
    first = variables(tmp_path, script)["x"]
    assert variables(tmp_path, script + "  # MNIST has 784 pixels")["x"] == first
    assert variables(tmp_path, script, seed=1)["x"] != first
