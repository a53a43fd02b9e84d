"""Rules about reading a file, and about code that does not come back when it is run."""

from shapecheck.rules.rule import Rule

RULES: list[Rule] = [
    Rule(
        "syntax-error",
        "Python cannot read a line of the script or the network",
        "A script with a syntax error does not start, and a cell with one defines nothing. Python "
        "often notices late: look for an unclosed bracket, a missing colon or a wrong indent on "
        "the line shown and on the one above. Your other functions are still checked.",
        "Z = np.dot(W, A_prev + b",
        "Z = np.dot(W, A_prev) + b",
    ),
    Rule(
        "broken-cell",
        "a piece of code could not be read, and was left out",
        "A statement, a cell or a file could not be read or defined. The rest was loaded without "
        "it. This is only a note, but you will meet the same error when you run that piece.",
    ),
    Rule(
        "missing-module",
        "a helper module was not found",
        "Your code imports from a module that is neither beside it nor installed. The reference's "
        "functions of the same names were used instead, so your own versions were not checked. "
        "Put the module in the same folder to have them checked too.",
    ),
    Rule(
        "stand-in-data",
        "made-up data stood in for the real data",
        "Your code reads a file, a download or a data package that the check cannot reach. Random "
        "examples of the same form were used instead. They test dimensions and gradients just as "
        "well, but say nothing about how the network does on your data. The check reads your "
        "project's folder; name any other file or folder with --data.",
    ),
    Rule(
        "outdated-code",
        "the code was written for an older Python or NumPy",
        "It uses Python 2, or a name that NumPy has since removed. It was checked with the meaning "
        "that it had then, but it will not run here until those lines are brought up to date.",
        "mask = (Z > 0).astype(np.float)",
        "mask = (Z > 0).astype(float)",
    ),
    Rule(
        "timeout",
        "the code did not finish in time",
        "Code that runs out of time usually has a loop whose condition never changes. If yours is "
        "only slow, as when it prepares a large data set, give it longer with --timeout.",
        "while l > 0:\n    dA = backward(dA, l)",
        "while l > 0:\n    dA = backward(dA, l)\n    l -= 1",
    ),
    Rule(
        "exited",
        "the code ended the program",
        "A function called sys.exit(), exit() or quit(), so it never returned a result. Return a "
        "value, or raise an exception if something is wrong.",
        'sys.exit("unknown activation")',
        'raise ValueError("unknown activation")',
    ),
    Rule(
        "crashed",
        "Python itself stopped while the code ran",
        "The process died without raising an exception. Common causes are recursion without end "
        "after the recursion limit was raised, a call to os._exit(), and a fault in a compiled "
        "library.",
    ),
    Rule(
        "asks-for-input",
        "the code waits for someone to type",
        "Nobody is at the keyboard during a check. Call input() in your script, and pass the "
        "answer to the function as an argument.",
        "def update(W, dW):\n    return W - float(input()) * dW",
        "def update(W, dW, learning_rate):\n    return W - learning_rate * dW",
    ),
    Rule(
        "out-of-memory",
        "the code asked for more memory than the limit",
        "Look for a list that grows in an endless loop, or an array whose size is multiplied at "
        "every step. If your data is simply that large, check with a part of it.",
    ),
    Rule(
        "output-flood",
        "the code printed more than the limit",
        "So much output usually comes from a print() in a loop that never ends. Check the loop's "
        "condition, and print once every hundred steps or so.",
    ),
    Rule(
        "internal-error",
        "shapecheck itself went wrong",
        "This is a bug in shapecheck and says nothing about your code. The checks that it touched "
        "are unchecked, never failed. Please report it, with the message and your file.",
    ),
]
