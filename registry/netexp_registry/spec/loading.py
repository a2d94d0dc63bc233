"""Reading a spec from TOML, with a sentence for each fault."""

import tomllib
from pathlib import Path
from typing import Any

import pydantic

from netexp_core.errors import InputError

from .experiment import Spec


def load_spec(path: Path | str) -> Spec:
    """Read and check a spec. Its paths come back absolute; the files that they name need not exist yet."""
    path = Path(path)
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: the spec cannot be read ({error.strerror}). Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: the spec is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path}: this is not valid TOML: {error}. Put text in quotes, and write paths with forward slashes."
        ) from None
    try:
        return Spec.model_validate(content, context={"folder": path.parent.resolve()})
    except pydantic.ValidationError as error:
        raise InputError(f"{path}: {' '.join(map(_sentence, error.errors()))}") from None


def _sentence(problem: Any) -> str:
    key, value = ".".join(map(str, problem["loc"])), problem["input"]
    match problem["type"]:
        case "missing":
            return f"`{key}` is missing. Add it."
        case "value_error":
            return (f"in `{key}`, " if key else "") + str(problem["ctx"]["error"])
        case "model_type" | "dict_type":
            return f"`{key}` should be a section, written [{key}], not {value!r}."
        case "tuple_type":
            return f"`{key}` should be a list, such as [{value!r}]."
        case "path_type":
            return f"`{key}` should be one path in quotes, not {value!r}."
    return f"`{key}` {problem['msg'].partition(' ')[2]}, not {value!r}."
