"""What names usually mean. A name only puts a guess first; running the code confirms it."""

import re
from functools import lru_cache

DRAWS = {"randn", "rand", "random", "normal", "uniform", "standard_normal", "random_sample", "rvs"}
MASK_DRAWS = DRAWS | {"binomial"}  # from which dropout may make its mask
CREATORS = DRAWS | {"zeros", "ones", "empty", "full", "eye"}

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_NUMBER_OF = r"(n|num|number|no|nb|dim|size|fan)(_of)?"
_SIZE = r"(layer_)?(size|dim\w*|nodes|neurons|units|n|num|count|features)"

# Each pattern is searched for in "_words_like_this_". The first that is found decides.
_FUNCTIONS = {
    "utility": r"_(test|plot|show|print|save|load|check|num|approx|acc|eval|valid|demo)",
    "clear": r"_(zero|clear|reset)_",
    "update": r"_(upd|adjust|apply)",
    "train": r"_(train|fit_|learn_|desc?ent|s?gd_|optimi[sz]e_|model_$)",
    "build": r"_(init|create|make|build|setup)",
    "backward": r"_(back|bwd|bprop|grad)",
    "forward": r"forw|_(fwd|fprop|feed|call)",
    "predict": r"_(predict|query|think)",
    "cost": r"cost|loss|entropy|_mse_",
}
_VALUES = {
    "quiet": r"_(print|verbos|show|plot|log|debug|save|display|visual)",
    "held out": r"_(test|val_|valid|dev_|eval)",
    "batch": r"batch_?(size|sz|len)|^_(bs|n_batch)_$",
    "count": r"epoc|iter|_steps_",
    "keep": r"_keep_",
    "drop": r"_drop",
    "penalty": r"_(lam|lmb|reg_|regul|l_2_|weight_decay)",
    "rate": r"_(lr|eta|alpha|step_size)_|rate_",
    "examples": rf"^_m_$|_{_NUMBER_OF}_(examples|samples)_",
    "sizes": r"^_((layers?|net|nn)_)?(dim\w*s|sizes|shapes?|layers|topology|arch\w*|struct\w*)_$",
    "n_in": rf"^_(n_x|d_in)_$|_{_NUMBER_OF}_(in|inputs?|features)_|_(in|input|i)_?{_SIZE}_",
    "n_out": rf"^_(n_y|d_out)_$|_{_NUMBER_OF}_(out|class|label)|_(out|output|o)_?{_SIZE}_",
    "hidden": r"^_n_h_|_hid",
    "gradients": r"grad|nabla|delta|^_de?_?y_|^_d_?(a|al|z|w|b|y|out\w*|values)_",
    "weight": r"^_(w|weights?|theta)_(\d_)?$",
    "bias": r"^_(b|bias|biases)_(\d_)?$",
    "model": r"_(param\w*|model|network|net|nn)_",
    "cache": r"_(cache|memory)",
    "output": r"hat_|pred|^_(al|a_\d|out|outputs?|probs?|scores)_$",
    "labels": r"_(ys?|t|labels?|targets?|expected)_",
    "inputs": r"_(xs?|inputs?|features|images?)_",
    "pairs": r"_(data|dataset|batch)_",
}


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """Return the words of a name: `linearBackward2` has "linear", "backward" and "2"."""
    return tuple(word.lower() for word in _WORD.findall(name))


def spelling(name: str) -> str:
    """Return a name's words in the form that patterns search: "_linear_backward_2_"."""
    return f"_{'_'.join(words(name))}_"


def role_in(table: dict[str, str], name: str) -> str | None:
    spelt = spelling(name)
    return next((role for role, pattern in table.items() if re.search(pattern, spelt)), None)


@lru_cache(maxsize=4096)
def function_role(name: str) -> str | None:
    return role_in(_FUNCTIONS, name)


@lru_cache(maxsize=4096)
def value_role(name: str) -> str | None:
    return role_in(_VALUES, name)
