"""Rules about results that differ from those of an instructor's solution."""

from shapecheck.rules.rule import Rule

RULES: list[Rule] = [
    Rule(
        "missing-function",
        "a function that the assignment asks for is not defined",
        "Each function is looked up by its name, at the top level of your file or notebook. "
        "Check the spelling, and that it is not indented inside another function or a class.",
        "def batch_norm_forward(Z, gamma, beta): ...",
        "def batchnorm_forward(Z, gamma, beta): ...",
    ),
    Rule(
        "wrong-signature",
        "a function does not take the arguments that the assignment gives it",
        "You may rename an argument, or add one that has a default. An argument that you remove, "
        "or a default that you take away, breaks the calls that others make.",
        "def normalise(Z): ...",
        "def normalise(Z, eps=1e-5): ...",
    ),
    Rule(
        "wrong-values",
        "a result has the right shape but the wrong numbers",
        "Work a tiny example by hand, and print each step beside it. A sum or a mean along the "
        "wrong axis is the commonest cause. If the note names a square case or a size of 1, the "
        "code is right for other sizes.",
        "mean = Z.mean()",
        "mean = Z.mean(axis=1, keepdims=True)",
    ),
    Rule(
        "wrong-scale",
        "a result is a constant multiple of the right one",
        "The formula is right but for a sign, a constant or a size. A factor that equals a size "
        "comes from a sum in the place of a mean, or the reverse.",
        "cost = np.sum(errors**2)",
        "cost = np.mean(errors**2)",
    ),
    Rule(
        "nan-result",
        "a result holds NaN or infinity",
        "It starts from a division by 0, the log of 0, the root of a negative number or an "
        "overflow, and spreads to all that is computed from it. The variance of one example is 0.",
        "Z_norm = (Z - mean) / np.sqrt(variance)",
        "Z_norm = (Z - mean) / np.sqrt(variance + eps)",
    ),
    Rule(
        "changed-argument",
        "a function changes an array that it was given",
        "An argument is the caller's own array, not a copy, so -= and assigning to a slice change "
        "the caller's data. It is only a note where the function returns that array, as an update "
        "in place does.",
        "Z -= mean",
        "Z = Z - mean",
    ),
]
