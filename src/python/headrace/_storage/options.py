"""Which storage options go with which URL.

The engine knows only URLs. So if two datasets that are alive at once give one folder different
options, the later one's URLs get a scheme of their own, such as "s3+2", which stands for "s3".
"""

from __future__ import annotations

import gc
import itertools
import os
import re
import threading
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._arguments import Files, patterns
from ..errors import InvalidArgumentError

StorageOptions = Mapping[str, Any] | None


@dataclass(frozen=True, eq=False)
class _Claim:
    """While this lives, no other source changes the options of the URLs that start so."""

    start: str
    options: dict[str, Any]

    def conflicts_with(self, start: str, options: dict[str, Any]) -> bool:
        overlaps = start.startswith(self.start) or self.start.startswith(start)
        return overlaps and options != self.options


class Located(list[bytes]):
    """Patterns for the engine. Their options apply for as long as this is held, at least."""

    claims: list[_Claim]


# Both are by the start of the URLs that they are for. Those of sources come first.
_of_sources: dict[str, dict[str, Any]] = {}
_defaults: dict[str, dict[str, Any]] = {}

_claims: weakref.WeakSet[_Claim] = weakref.WeakSet()
_claiming = threading.RLock()


def set_storage_options(prefix: str, storage_options: Mapping[str, Any]) -> None:
    """Gives credentials and other settings to every URL that starts with `prefix`.

    The longest prefix counts. A dataset that was given options of its own keeps those.
    """
    if "://" not in prefix:
        raise InvalidArgumentError("storage options are for a URL, such as s3://bucket/")
    start = _with_slash_after_site(_without_login(prefix))
    with _claiming:
        _defaults[start] = _checked(storage_options)
        _forget_sources_within(start)


def located(files: Files, storage_options: StorageOptions) -> Located:
    found = Located(patterns(files))
    found.claims = []
    options = None if storage_options is None else _checked(storage_options)
    schemes: dict[str, str] = {}  # By folder.
    for place, pattern in enumerate(found):
        if not re.match(rb"[A-Za-z0-9+-]+://", pattern):
            continue
        url = os.fsdecode(pattern)
        folder = _folder_of(url, has_options=options is not None)
        if folder not in schemes:
            found.claims.append(claim := _claim(folder, options))
            schemes[folder] = claim.start.partition("://")[0]
        found[place] = os.fsencode(schemes[folder] + url[url.index("://") :])
    if options is not None and found and not schemes:
        raise InvalidArgumentError("storage_options were given, but no path is a URL")
    return found


def options_for(url: str) -> dict[str, Any]:
    plain = _without_login(url) + "/"
    for table in _of_sources.copy(), _defaults.copy():
        if starts := [start for start in table if plain.startswith(start)]:
            return table[max(starts, key=len)]
    return {}


def with_real_scheme(url: str) -> str:
    return re.sub(r"^([^:]*)\+\d+://", r"\1://", url)


def _claim(folder: str, options: dict[str, Any] | None) -> _Claim:
    with _claiming:
        if options is None:
            claim = _Claim(folder, options_for(folder))
        else:
            scheme, _, rest = with_real_scheme(folder).partition("://")
            others = (f"{scheme}+{number}://{rest}" for number in itertools.count(2))
            starts = itertools.chain([f"{scheme}://{rest}"], others)
            claim = _Claim(next(start for start in starts if _is_free(start, options)), options)
            _forget_sources_within(claim.start)
            _of_sources[claim.start] = options
        _claims.add(claim)
        return claim


def _is_free(start: str, options: dict[str, Any]) -> bool:
    def is_claimed() -> bool:
        return any(claim.conflicts_with(start, options) for claim in _claims)

    if is_claimed():
        gc.collect()  # The other dataset may be garbage.
    return not is_claimed()


def _forget_sources_within(start: str) -> None:
    """Drops the options that datasets have left behind there."""
    for each in [each for each in _of_sources if each.startswith(start)]:
        if not any(claim.start.startswith(each) for claim in _claims):
            del _of_sources[each]


def _checked(options: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(options, Mapping):
        raise TypeError(f"storage_options must be a dict, not a {type(options).__name__}")
    for name, value in options.items():
        if isinstance(value, Mapping):
            _checked(value)
        elif isinstance(value, str) and value != value.strip() and "\n" not in value.strip():
            raise InvalidArgumentError(
                f"the storage option {name!r} has a space or a line ending at one end"
            )
    return {name: value for name, value in options.items() if value is not None}


def _folder_of(url: str, *, has_options: bool) -> str:
    """The start of a pattern, up to the last slash before any wildcard or query."""
    plain = _with_slash_after_site(_without_login(url))
    scheme, site, path = re.split("://|/", plain, maxsplit=2)
    if has_options and "{" in site:
        raise InvalidArgumentError("with storage_options, list the buckets or hosts without braces")
    fixed = re.split(r"[*?\[{]", path)[0]
    return f"{scheme}://{site}/{fixed[: fixed.rfind('/') + 1]}"


def _with_slash_after_site(url: str) -> str:
    """So that "https://host" does not stand for "https://host.other" too."""
    return url if "/" in url.partition("://")[2] else url + "/"


def _without_login(url: str) -> str:
    return re.sub(r"(?<=://)[^/?]*:[^/?]*@", "", url, count=1)
