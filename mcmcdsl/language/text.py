"""A model's text, in one form however it was typed or saved."""

import os
import unicodedata
from pathlib import Path

from mcmcdsl.errors import ModelError, Source


def source_of(text: str, name: str = "<model>") -> Source:
    if not isinstance(text, str):
        raise ModelError(
            f"a model's source is text, not {type(text).__name__}", fix="For a file, use `load`."
        )
    lines = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return Source(unicodedata.normalize("NFC", lines), name)


def read_source(path: str | os.PathLike[str]) -> Source:
    try:
        return source_of(Path(path).read_text(encoding="utf-8"), os.fspath(path))
    except OSError as error:
        raise ModelError(f"cannot read the model {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ModelError(f"the model {path} is not UTF-8 text", fix="Save it as UTF-8.") from None
