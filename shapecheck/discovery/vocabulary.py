"""What learners' names usually mean. A name only proposes; calling the code confirms."""

import re
from functools import lru_cache

DATA = ("X", "Y", "pairs")
SUPPLIED = (*DATA, "m", "batch_size", "epochs")  # always ours, whatever the author wrote

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


@lru_cache(maxsize=4096)
def words(name: str) -> str:
    """`linearBackward2` and `linear_backward_2` are both "linear backward 2"."""
    return " ".join(_WORD.findall(name.replace("ReLU", "Relu").replace("ReLu", "Relu"))).lower()


def _table(**rows: str) -> list[tuple[str, re.Pattern[str]]]:
    return [(role, re.compile(pattern, re.VERBOSE)) for role, pattern in rows.items()]


def _first(table: list[tuple[str, re.Pattern[str]]], name: str) -> str | None:
    spelt = words(name).replace(" ", "_")
    return next((role for role, pattern in table if pattern.search(f"_{spelt}_")), None)


_SLOPE = r"_(back\w*|bwd|bw|deriv\w*|der|dev|prime|grad\w*|diff\w*|slope|delta|dash|d|p)_"

# Patterns see "_words_like_this_". The first row that matches decides.
_ACTIVATIONS = _table(
    leaky_relu=r"leaky|_l_?relu",
    other=r"_(p_?relu|s?elu|gelu|relu_?6|hard|log|inverse|inv|bipolar|scaled|swish)_",
    relu=r"_d?re_?lu_",
    sigmoid=r"_d?(sigmoid|sigm|sig|sigmod|logistic)_",
    tanh=r"_d?tan_?h_",
    softmax=r"_d?soft_?max_",
)
_FUNCTIONS = _table(
    aside=r"""_(test\w*|plot\w*|show|print|draw|display|visuali[sz]e|save|load\w*|read|export
        |download|check\w*|numeric\w*|approx\w*|acc|accuracy|dataset|repr|str)_""",
    optimiser=r"_init\w*_(adam|velocity|momentum|rms\w*|optimi[sz]er)",
    init=r"""_(init\w*|intiali[sz]e|inicia\w*)_
        |_(create|make|random|generate|gen|setup|build)_(\w+_)?(weights?|param\w*)_""",
    train=r"""_(train\w*|fit|learn|descent|decent|sgd|gd|optimi[sz]e|entrena\w*|treina\w*)_
        (?!.*_(backward|forward)_)""",
    update=r"_(upd\w*|adjust\w*|step|apply|actualiza\w*|adam|momentum|rmsprop)_",
    backward=r"_(back\w*|bwd|bprop|bp|retro\w*|grad|grads|gradients?)_",
    forward=r"(forw|forew|foward|_fwd|_fprop|_ff_|_fp_|feed|_propagate_)",
    cost=r"(cost|loss|_mse_|_sse_|entropy|_bce_|_nll_|objective|squared?_error)",
    predict=r"_(predict\w*|query|think|infer\w*|run|call|output|evaluate|activate)_",
    model=r"_(model|nn|net|network|main|mlp|ann|dnn)_",
)
_DATA_SET = (
    r"(_(train\w*|tr|trn|set|data|batch\w*|mini|all|orig|flat\w*|norm\w*|scaled|list|in|\d))*"
)
_VALUES = _table(
    epochs=r"_(n?epochs?|epoc\w*|n?iter\w*|itrs?|steps|passes|cycles|loops|rounds|epoch\w*)_(?!.*(list|history))",
    batch_size=r"_(mini)?batch_?(size|sz|len)_|_size_(of_)?(mini_)?batch_|^_(bs|mb_size)_$",
    decay=r"_(lr|rate)_decay_|_decay_rate_",
    keep_prob=r"_keep_",
    drop_prob=r"_drop\w*_(rate|prob\w*|p)_",
    rate=r"_(l|learn\w*|lern\w*)_?rate_|_(lr|eta|step_?size)_",
    weak_rate=r"^_(alpha|alfa|rate|step|epsilon|gamma|mu)_$",
    lambd=r"_(l[ae]?mb?d\w*|lamb|lam|reg|regulari[sz]\w*|l_2|weight_decay)_",
    flag=r"^_(print|show|plot|is|if|use|verbose|log|display|debug|save|load)_",
    m=r"""^_(m|m_train|batch)_$
        |_(n|num|number|no|nb)_(of_)?(train\w*|examples?|samples?)_|_(train|sample)_size_""",
    dims=r"""_(layers?|network|net|nn|linear)_(dims?|dimensions?|sizes?|shapes?|units|nodes)_
        |^_(dims|dimensions|sizes?|layers|shape|topology|architecture|structure|neurons)_$""",
    moment=r"^_(v|s|m|vd|sd)_d?_?[wb]_|velocit|moment|_(cache|history)_.*_|_(weights?|bias\w*)_cache_",
    grads=r"^_(grads?|gradients?|derivatives|deltas)_$",
    slope=r"""^_(d|de|dl|dj|dc)_(?!in_$|out_$)|_d(a|al|z|w|b|y|h|x|out|weights?|bias\w*|values|inputs?)_
        |_(grad\w*|nabla|delta\w*|deriv\w*|upstream)_""",
    b=r"_(b|bs|bias\w*|b[hoi]|bout|b[ih][ho]|sesgos?)_",
    W=r"_(w|ws|weights?|wts?|w[hoi]|wout|w[ihx][hoy]|theta\w*|syn\w*|pesos?|kernel)_",
    n_y=r"""^_(n_y|d_out|k|c|classes)_$|_class(es)?_(num|count)_
        |_(n|num|number|no|nb|dim|size|fan)_(of_)?(out\w*|class\w*|labels?)_
        |_(out\w*|o)_?(layer_)?(size|dims?|dimension|nodes|neurons|units|n|num|features|len)_""",
    n_h=r"^_(n_h(_\d)?|h(_\d)?|hdim)_$|(_hid\w*|_hdim)(?<!activation)(?<!function)_(?!act|fun|fn)",
    n_x=r"""^_(n_x|d_in)_$|_(n|num|number|no|nb|dim|size|fan)_(of_)?(in|input\w*|feat\w*)_
        |_(in|input\w*|i|feature)_?(layer_)?(size|dims?|dimension|nodes|neurons|units|n|num|features|len)_""",
    cache=r"_(caches?|memor\w+|mem|store\w*|forward_\w+)_",
    activation=r"_(act|activ\w*|nonlinearity)_",
    parameters=r"^_(\w+_)?(param\w*|pars|model|network|net)_(values_|dict_)?$",
    Y_hat=r"""_(al|yhat|y_?pred\w*|pred\w*|hat|probs?|probas?|hl|xl|hx|hypothesis|scores)_
        |^_([ah]_(l|out|last|final|\d)|a)_$""",
    pairs=r"^_((train\w*|test|val\w*|mini|evaluation)_)?(data|dataset|set|batch)_$",
    Y=rf"""^{_DATA_SET}_y{_DATA_SET}_$|_(ys?|ytrain|trainy|labels?|targets?|t|onehot|hot|expected|truth|desired)_
        |_(train\w*|gate|set)_(outputs?|results)_""",
    X=r"_(xs?|xtrain|trainx|inputs?|features|images?|imgs?|samples|examples|patterns|a_0)_",
    output=r"_(out|outputs?|results?)_",
)
_HELD_OUT = re.compile(r"\b(test\w*|val|valid\w*|dev|eval\w*)\b")


@lru_cache(maxsize=4096)
def function_role(name: str) -> str | None:
    """init, forward, cost, backward, update, train, predict, model, activation, slope or aside."""
    role = _first(_FUNCTIONS, name)
    if role == "aside" or (role != "cost" and _first(_ACTIVATIONS, name) is None):
        return "slope" if role is None and is_slope(name) else role
    if is_slope(name) or "backward" in name.lower():
        return "slope"
    return "cost" if re.search("cost|loss|entropy", name.lower()) else role or "activation"


@lru_cache(maxsize=4096)
def value_role(name: str) -> str | None:
    """What an argument, a variable or an attribute of this name holds."""
    return _first(_VALUES, name)


def activation_in(name: str) -> str | None:
    """The standard activation that a name speaks of."""
    kind = _first(_ACTIVATIONS, name)
    return None if kind == "other" else kind


def is_slope(name: str) -> bool:
    spelt = f"_{words(name).replace(' ', '_')}_"
    return bool(re.search(_SLOPE + r"|_d(sig\w*|relu|tanh|softmax|cost|loss|mse)_", spelt))


def is_held_out(name: str) -> bool:
    return bool(_HELD_OUT.search(words(name)))
