"""Redacts possible secrets from the output of other programs."""

from __future__ import annotations

import re

HIDDEN = "[hidden]"
# Everything between the scheme and the last @ is credentials, unless that @ starts an image digest.
URL_CREDENTIALS_PATTERN = r"[^\s\"]{1,512}@(?!sha\d{3}\b)"
# A quote inside the value is escaped with more backslashes than the opening quote.
_QUOTED = r"""(?P<escape>\\*)"(?:[^"\\]|(?P=escape)\\+"|\\+[^"\\])*\\*"?|(?:'[^']*'?)+"""
_SECRET_KEY = (
    r"pass(?:word(?:_?hash)?|wd|phrase)?|pwd|secret|token|auth|cred(?:ential)?s?|key-data"
    r"|(?:api|access|activation|private|secret)[_-]?key(?:_?id)?|session[_-]?id|soap_session|_pw|psk|community"
)
# In prose, a word counts as a secret value only if it has a digit, an inner capital or a symbol.
_VALUE_IN_PROSE = r"""(?=[^\s"\\]*?(?-i:[\d!@#$%^&*+=]|[a-z][A-Z]))[^\s"\\]+"""
_KUBEADMIN = r"\w{5}-\w{5}-\w{5}-\w{5}\b(?![.-]\w)"
_PATTERNS = [
    (r"-----BEGIN [A-Z ]*KEY-----.*", HIDDEN),
    (rf"(://){URL_CREDENTIALS_PATTERN}", rf"\1{HIDDEN}@"),
    # A password with an unescaped space or quote.
    (r"(://)[\w.%\\-]{1,64}:(?!\d+\b)(?:[^\s@/]{1,64} ){0,3}[^\s@/]{1,64}@", rf"\1{HIDDEN}@"),
    (r"(/by(?:apikey|token)/)[^/\s]+", rf"\1{HIDDEN}"),
    (r"""(?<![^\s"'=])[\w.%@\\-]{1,64}:(?!//)[^\s"]{1,256}@(?!sha\d{3}\b)""", f"{HIDDEN}@"),
    (r"""(://[^\s"?]{1,512}\?)[^\s"\\]*[^\s"\\:]""", rf"\1{HIDDEN}"),
    # URL credentials in a line that was truncated before the @.
    (r"(://[\w.%-]{1,64}:)(?!\d+\b)\S+$", rf"\1{HIDDEN}"),
    # A file inside an Ignition config.
    (r"(\bdata:[\w/;=+-]{0,60},)\S+", rf"\1{HIDDEN}"),
    # Go's URL parser reports a password that contains # or / as an invalid port.
    (r"""(invalid port \\*":)[^\s"]+""", rf"\1{HIDDEN}"),
    (r"""(?i)(\b(?:authorization|cookie|x-auth-token)\\*"?[:=]\s*)(?:[\[\\"]*\w+ )?(?:\S+; )*\S+""", rf"\1{HIDDEN}"),
    (r"\b((?:Bearer|Basic) )[\w+/=.~-]{8,}", rf"\1{HIDDEN}"),
    (r"""(?i)(\b(?:response|nonce|signature)=)\S+""", rf"\1{HIDDEN}"),
    (r"(?i)((?:secret|password|token|proxy)\w*\W+invalid value: ).*", rf"\1{HIDDEN}"),
    # YAML type errors quote the value without its key.
    (r"(cannot unmarshal !!\w+ `)[^`]+", rf"\1{HIDDEN}"),
    # An environment variable of a pod.
    (rf"""(?i)((?:{_SECRET_KEY})[\\", ]+value[\\"]*: ?)(?:{_QUOTED}|\S+)""", rf"\1{HIDDEN}"),
    (
        rf"""(?i)((?:{_SECRET_KEY})\\*["']?\s*(?:=>|[:=]|\\u003d|%3d)\s*)(?:{_QUOTED}|\[["'][^\]]*\]|\S+)""",
        rf"\1{HIDDEN}",
    ),
    # Commands that take a secret as a positional argument.
    (r"(\bhtpasswd +-\w*b|--password-stdin *<<< *|\bhmac-\w+:[\w.-]+:|\bstats auth ).*", rf"\1{HIDDEN}"),
    (r"(\b(?:echo|printf) )[^|]{1,256}(?=\|.{0,200}(?:-stdin|\bchpasswd))", rf"\1{HIDDEN} "),
    (
        rf"(?i)((?:--[\w-]{{0,20}}(?:{_SECRET_KEY})|--(?:proxy-)?user| -[pu]|\bauth_pass) +"
        rf"|(?-i: -[pu])(?=\S))(?:{_QUOTED}|\S+)",
        rf"\1{HIDDEN}",
    ),
    (rf"(?i)(\b(?:password|token) |<password\b[^<>]{{0,80}}>)(?:{_QUOTED}|(?<=>)[^<]+)", rf"\1{HIDDEN}"),
    (r"""(\bsecret \\*")[\w+/]+=+""", rf"\1{HIDDEN}"),
    (
        rf"(?i)((?:password|passphrase|token|credentials|_pass|_secret) (?:is |was )?){_VALUE_IN_PROSE}",
        rf"\1{HIDDEN}",
    ),
    # crypt(3) hashes, and tokens with a well-known prefix.
    (r"\$(?:[156y]|2[aby]|apr1)\$[\w./$=]{8,}|\b(?:gh[pousr]_|glpat-|hvs\.|gAAAAA|AKIA)[\w=-]{12,}", HIDDEN),
    # OpenShift tokens, JSON web tokens and the kubeadmin password.
    (rf"\bsha256~[\w-]+|\beyJ[\w=-]{{8,}}[\w.=-]*|\b{_KUBEADMIN}", HIDDEN),
    # A kubeadmin password joined to the preceding word. Host and pod names have no capitals, so they do not match.
    (rf"(?=[\w-]{{0,22}}[A-Z]){_KUBEADMIN}", HIDDEN),
]
_COMPILED = [(re.compile(pattern), replacement) for pattern, replacement in _PATTERNS]
_LONG_WORD = re.compile(r"[\w+/]{32,}=*")


def redact_secrets(text: str) -> str:
    for pattern, replacement in _COMPILED:
        text = pattern.sub(replacement, text)
    return _LONG_WORD.sub(lambda word: HIDDEN if _is_probably_base64(word[0]) else word[0], text)


def _is_probably_base64(word: str) -> bool:
    """Return whether `word` changes case much more often than a path or a camel-case name does."""
    return len(re.findall(r"[a-z0-9][A-Z]", word)) * 8 > len(word)


def format_value_safely(value: object) -> str:
    """Format the invalid `value` for an error message, or only its length if it may contain a secret.

    Users sometimes pass a file's content instead of its path.
    """
    text = str(value)
    is_plain = (
        re.fullmatch(r"[\w .:/@*,%+\[\]-]{0,100}", text)
        and not re.search(r":( |\S*[g-zG-Z])", text)
        and redact_secrets(text) == text
    )
    return repr(text) if is_plain else f"<redacted, {len(text)} characters>"
