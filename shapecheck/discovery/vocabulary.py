"""What learners' names usually mean. A name only proposes; calling the code confirms."""

import re
from functools import lru_cache

from shapecheck.findings import Stage

DATA = ("X", "Y", "pairs")
SUPPLIED = (*DATA, "m", "batch_size", "epochs")  # always ours, whatever the author wrote

STAGE_OF_ROLE: dict[str | None, Stage] = {
    "init": "initialisation",
    "forward": "forward",
    "activation": "forward",
    "cost": "cost",
    "backward": "backward",
    "slope": "backward",
    "update": "update",
}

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


_SLOPE = (
    r"_(back[a-z]*|bwd|bw|deriv[a-z]*|der|dev|prime|grad[a-z]*|diff[a-z]*|slope|delta|dash|d|p)_"
)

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
    aside=r"""_(test[a-z]*|plot[a-z]*|show|print|draw|display|visuali[sz]e|save|load[a-z]*|read|export
        |download|check[a-z]*|numeric[a-z]*|approx[a-z]*|acc|accuracy|score|metrics?|report|data(set)?|repr|str)_""",
    optimiser=r"_init[a-z]*_(adam|velocity|momentum|rms[a-z]*|optimi[sz]er)",
    init=r"""_(init[a-z]*|intiali[sz]e|inicia[a-z]*)_
        |_(create|make|random|generate|gen|setup|build)_(.+_)?(weights?|param[a-z]*)_""",
    train=r"""^(?!_upd).*_(train(?!able)[a-z]*|fit|learn|descent|decent|sgd|gd|optimi[sz]e|entrena[a-z]*|treina[a-z]*)_
        (?!.*_(backward|forward)_)""",
    update=r"_(upd[a-z]*|adjust[a-z]*|step|apply_(grad|upd|step)[a-z]*|actualiza[a-z]*|adam|momentum|rmsprop)_",
    backward=r"_(back[a-z]*|bwd|bprop|bp|retro[a-z]*|grad|grads|gradients?)_",
    forward=r"(forw|forew|foward|_fwd|_fprop|_ff_|_fp_|feed|_propagate_)",
    cost=r"(cost|loss|_mse_|_sse_|entropy|_bce_|_nll_|objective|squared?_error)",
    predict=r"_(predict[a-z]*|query|think|infer[a-z]*|run|call|output|evaluate|activate)_",
    model=r"_(model|nn|net|network|main|mlp|ann|dnn)_",
)
_DATA_SET = r"""(_(train[a-z]*|tr|trn|set|data|batch[a-z]*|mini|all|orig|flat[a-z]*|norm[a-z]*
    |scaled|list|in|\d))*"""
_VALUES = _table(
    epochs=r"""_(n?epoc[a-z]*|n?iter[a-z]*|itrs?|steps|passes|cycles|loops|rounds)_
        (?!.*(list|history|loss|cost|cnt|counter|acc|err|loader))""",
    batch_size=r"_(mini)?batch_?(size|sz|len)_|_size_(of_)?(mini_)?batch_|^_(bs|bsz|mb_size)_$",
    decay=r"_(lr|rate)_decay_|_decay_rate_",
    keep_prob=r"_keep_(?!probs)",
    keep_probs=r"_keep_",
    drop_prob=r"_drop[a-z]*_(rate|prob[a-z]*|p)_",
    rate=r"_l(?!eak|amb|oss)[a-z]*_?rates?_|_(lr|eta|step_?size)_",
    weak_rate=r"^_(alpha|alfa|rate|step|epsilon|gamma|mu)_$",
    lambd=r"_(l[ae]?mb?d[a-z]*|lamb|lam|reg|regulari[sz][a-z]*|l_2|weight_decay)_",
    flag=r"^_(print|show|plot|is|if|use|verbose|log|display|debug|save|load)_",
    m=r"""^_(m|m_train|batch)_$
        |_(n|num|number|no|nb)_(of_)?(train[a-z]*|examples?|samples?)_|_(train|sample)_size_""",
    dims=r"""_(layers?|network|net|nn|linear)_(dims?|dimensions?|sizes?|shapes?|units|nodes)_
        |^_(dims|dimensions|sizes?|layers|shape|topology|architecture|structure|neurons|lengths|widths|archi?)_$""",
    moment=r"^_(v|s|m|vd|sd)_d?_?[wb]_|velocit|moment|_(cache|history)_.*_|_(weights?|bias[a-z]*)_cache_",
    grads=r"^_(grads?|gradients?|derivatives|deltas)_$",
    slope=r"""^_(d|de|dl|dj|dc)_(?!in_$|out_$)|_d(a|al|z|w|b|y|h|x|out|weights?|bias[a-z]*|values|inputs?)_
        |^_g_?[wb]_|_(grad[a-z]*|nabla|delta[a-z]*|deriv[a-z]*|upstream)_""",
    b=r"_(b|bs|bias[a-z]*|b[hoi]|bout|b[ih][ho]|sesgos?)_",
    W=r"_(w|ws|weights?|wts?|w[hoi]|wout|w[ihx][hoy]|theta[a-z]*|syn[a-z]*|pesos?|kernel)_",
    activation=r"_(act|activ[a-z]*|nonlinearity)_",
    n_y=r"""^_(n_y|d_out|k|c|classes)_$|_class(es)?_(num|count)_
        |_(n|num|number|no|nb|dim|size|fan)_(of_)?(out[a-z]*|class[a-z]*|labels?)_
        |_(out[a-z]*|o)_?(layer_)?(size|dims?|dimension|nodes|neurons|units|n|num|features|len)_""",
    n_h=r"^_(n_h(_\d)?|h(_\d)?|hdim)_$|(_hid[a-z]*|_hdim)_(?!fun|fn)",
    n_x=r"""^_(n_x|d_in)_$|_(n|num|number|no|nb|dim|size|fan)_(of_)?(in|input[a-z]*|feat[a-z]*)_
        |_(in|input[a-z]*|i|feature)_?(layer_)?(size|dims?|dimension|nodes|neurons|units|n|num|features|len)_""",
    shape=r"_shape_",
    cache=r"_(caches?|memor[a-z]+|mem|store[a-z]*|forward_[a-z]+)_",
    parameters=r"^_(.+_)?(param[a-z]*|pars|model|network|net)_(values_|dict_)?$",
    Y_hat=r"""_(al|yhat|y_?pred[a-z]*|pred[a-z]*|hat|probs?|probas?|hl|xl|hx|hypothesis|scores)_
        |^_([ah]_(l|out|last|final|\d)|a|x_l)_$""",
    pairs=r"^_((train[a-z]*|test|val[a-z]*|mini|evaluation)_)?(data|dataset|set|batch)_$",
    Y=rf"""^{_DATA_SET}_y{_DATA_SET}_$|_(ys?|ytrain|trainy|labels?|targets?|t|onehot|hot|expected|truth|desired)_
        |_(train[a-z]*|gate|set)_(outputs?|results)_""",
    X=r"_(xs?|xtrain|trainx|inputs?|features|images?|pixels|imgs?|samples|examples|patterns|a_0)_",
    output=r"_(out|outputs?|results?)_",
)
_HELD_OUT = re.compile(r"\b(test[a-z]*|val|valid[a-z]*|dev|eval[a-z]*)\b")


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
    return bool(re.search(_SLOPE + r"|_d(sig[a-z]*|relu|tanh|softmax|cost|loss|mse)_", spelt))


def is_held_out(name: str) -> bool:
    return bool(_HELD_OUT.search(words(name)))
