"""Rules about shapes."""

from shapecheck.rules.rule import Rule

RULES: list[Rule] = [
    Rule(
        "shape-mismatch",
        "an array does not have the shape that the others call for",
        "A size with one name, such as m, must be the same in every array that has it. The "
        "message marks the array whose change would make the rest agree, and says which array "
        "each size came from. If the marked array is right, look at those.",
        "W2 = rng.standard_normal((n2, n0))",
        "W2 = rng.standard_normal((n2, n1))",
    ),
    Rule(
        "transposed",
        "an array would fit if its two axes changed places",
        "With examples as columns, W has one row for each unit of its layer and one column for "
        "each input, so that W @ A_prev works. dW has the shape of W. A square matrix hides this "
        "mistake, so test with layers of different sizes.",
        "W = rng.standard_normal((n_prev, n_l))",
        "W = rng.standard_normal((n_l, n_prev))",
    ),
    Rule(
        "rows-for-columns",
        "an array has rows where columns belong, or the reverse",
        "Data sets usually come with one row for each example, while the formulas here want one "
        "column for each. A bias must run the same way as the units. Transpose the array: a "
        "reshape gives the right shape too, but mixes up the numbers of different examples.",
        "X = images.reshape(-1, m)",
        "X = images.reshape(m, -1).T",
    ),
    Rule(
        "rank-one-array",
        "an array of shape (n,) stands where a column or a row belongs",
        "An array of shape (n,) is neither a row nor a column. Transposing it does nothing, and "
        "NumPy adds it to a matrix as if it were a row, which can give a wrong answer without "
        "any error. Give it both axes.",
        "b = np.zeros(n_l)",
        "b = np.zeros((n_l, 1))",
    ),
    Rule(
        "lost-keepdims",
        "a result has lost an axis of size 1",
        "A sum or a mean removes the axis that it runs along, so db comes out as (n,) and not "
        "(n, 1). Then b - learning_rate * db broadcasts to (n, n). np.squeeze does the same harm.",
        "db = np.sum(dZ, axis=1) / m",
        "db = np.sum(dZ, axis=1, keepdims=True) / m",
    ),
    Rule(
        "swapped-arguments",
        "two arguments are in each other's places",
        "The call breaks the function's hints, and would keep all of them with these two "
        "arguments exchanged. Passing arguments by name rules this out.",
        "Z = linear(W, A_prev, b)",
        "Z = linear(A_prev=A_prev, W=W, b=b)",
    ),
    Rule(
        "wrong-dtype",
        "an array holds another kind of number than its hint allows",
        "Integers wrap around and round down, so images of dtype uint8 and weights made from "
        "whole numbers give wrong results. Convert the array. If any dtype will do, write the "
        "hint with Shaped, or with Real for integers and floats.",
        "W = np.array([[1, 2, 3]])",
        "W = np.array([[1, 2, 3]], dtype=float)",
    ),
    Rule(
        "wrong-type",
        "a value is not of the type that its hint names",
        "A list is not an array, and None usually comes from a function without a return. A "
        "tuple must have as many items as its hint: a cache that lacks A_prev is one short.",
        "cache = (W, b)",
        "cache = (A_prev, W, b)",
    ),
    Rule(
        "missing-array",
        "a layer lacks one of its arrays",
        "Each layer has a W and a b, a dW and a db, and a cache of its input A_prev and its Z. "
        "When the first or the last layer lacks them, a loop stops one layer short.",
        "for l in range(1, L):",
        "for l in range(1, L + 1):",
    ),
    Rule(
        "stray-array",
        "a key belongs to no layer of the network",
        "Parameters are named W1, b1, W2, ... and gradients dW1, db1, dW2, ... A key outside "
        "that pattern is misspelt, or comes from a loop that runs one layer too far or counts "
        "from 0. Nothing reads it, so the array that it was meant to replace stays as it was.",
        'parameters[f"w{l}"] = W - learning_rate * dW',
        'parameters[f"W{l}"] = W - learning_rate * dW',
    ),
]
