"""Network addresses as users type them, which never show the passwords that they hold."""

import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote

from edge.errors import InputError

_URL = re.compile(
    # The login runs to the last @, since people type passwords with / ? # and @ unescaped.
    r"(?P<scheme>\w+)://(?:(?P<user>[^:]*?)(?::(?P<password>.*))?@(?!.*@))?"
    r"(?P<host>\[[\da-f:.]+\]|[\w.-]*)(?::(?P<port>\d{1,5}))?"
    r"(?P<path>/[^?]*)?(?:\?(?P<query>.*))?",
    re.IGNORECASE,
)
_SECRETS = (
    # A login, to its last @, unless another address begins first. A Path keeps one of the slashes.
    r"(?<=\w:/)(/?)(?!/|USER:PASSWORD@)(?:(?!\s\w+:/).)*@",
    r"(?<![^\s'\"(=])()[\w.@-]+:(?!/)\S*@",
    # Advice of ours writes its placeholders in capitals.
    r"(\w:/[^\s?]*)\?(?!token=SECRET)[^\s'\")]+",
    r"(?i:((?:pass\w*|pwd?|token)=))(?!SECRET|[.,](?:\s|$))[^\s'\")]+",
)


def without_secrets(message: str) -> str:
    """For a message that may quote an address which was typed where none belongs."""
    for pattern in _SECRETS:
        message = re.sub(pattern, r"\1", message)
    return message


def scheme_of(text: str) -> str | None:
    found = re.match(r"(\w+)://", text)
    return found[1].lower() if found else None


def is_address(text: str) -> bool:
    """A mistyped one too, whose password must no more be shown than a right one's."""
    return "://" in text or bool(re.match(r"\w\w+:.*@", text))


def read_options(query: str, known: tuple[str, ...], owner: object) -> dict[str, str]:
    options = dict(parse_qsl(query, keep_blank_values=True))
    if not options.keys() <= set(known):  # Not quoted, since it may be a misplaced password.
        remedy = f"It takes {', '.join(f'{name}=' for name in known)}" if known else "Remove it"
        raise InputError(f"{owner} has an unknown option after its `?`. {remedy}.")
    return options


@dataclass(frozen=True)
class Address:
    scheme: str
    host: str
    port: int | None
    path: str = field(repr=False)
    query: str = field(repr=False)
    user: str = field(repr=False)
    password: str = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "Address":
        found = _URL.fullmatch(url)
        if not found or not 0 < int(found["port"] or 1) < 65536:
            scheme = scheme_of(url)
            raise InputError(f"The {scheme}:// address is malformed. Write {scheme}://HOST:PORT.")
        part = found.groupdict("")
        return cls(
            part["scheme"].lower(),
            part["host"].strip("[]"),
            int(part["port"]) if part["port"] else None,
            part["path"],
            part["query"],
            unquote(part["user"]),
            unquote(part["password"]),
        )

    @property
    def place(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}" if self.port else host

    def options(self, *known: str) -> dict[str, str]:
        return read_options(self.query, known, self)

    def with_secrets(self) -> str:
        """For the library that connects, and for nothing else."""
        login = f"{quote(self.user, '')}:{quote(self.password, '')}@" if self.user else ""
        return f"{self.scheme}://{login}{self.place}{self.path}{self.query and '?'}{self.query}"

    def __str__(self) -> str:
        # Some cameras take their password in the query, or as a name=value in the path.
        return f"{self.scheme}://{self.place}{'' if '=' in self.path else self.path}"
