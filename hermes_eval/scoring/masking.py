"""The one masker for text that is kept: `mask_secrets` for names and reasons, `signature` for errors."""

import functools
import json
import re

MAX_SIGNATURE_LENGTH = 120

# A name that announces a secret: MYSQL_PWD, client_secret, X-Api-Key, but not max_tokens or InvalidTokenError.
_SECRET_NAME = r"""
    (?: (?: pass(?:word|wd|phrase|code) | secret | credential | token(?!s\b|s_|iz) | authorization
          | (?:api|access|private|account|auth|app|license|master|signing|encryption|session)[_\ -]?key
        ) [\w-]{0,40}+ (?<!error) (?<!exception)
      | pwd | cookie | [_.-](?:key|pass|pw|pat|pin|auth|dsn)\d? | \b(?:key|pass|auth|sig|signature)(?==)
    )"""
# A quoted value may hold spaces, and its end may be cut off. A bracket that closes the whole text is not part of it.
_VALUE = r"""(?:(?:bearer|basic|digest|token)\ +)? (?: \\?"(?:\\.|[^"\n])*\S* | '[^'\n]*\S* | \S+?(?=\)\Z) | \S+ )"""

# Secrets that what stands before them gives away. Group 1 stays.
_LABELLED_SECRETS = (
    re.compile(r"(?i)\b(cookie:) *[^\s=]+=[^\n'\"]*"),
    re.compile(
        rf"""(?ix) ({_SECRET_NAME} \\?['"]?\]? \*{{0,2}} [\ \t]{{0,24}} (?:=>|[=:]) (?:\*\*(?=\ ))?) \s* {_VALUE}"""
    ),
    re.compile(rf"(?ix) (<(?!secret>)[\w:-]{{0,40}}?{_SECRET_NAME}>) (?!\ <secret>) [^<]+ (?=</)"),  # an XML element
    re.compile(r"\b(login \S+\s+password)\s+\S+"),  # .netrc
    re.compile(
        rf"(?ix) ((?<![\w-])--(?:[\w-]{{0,40}}-)?(?:password|passwd|pass|secret|token|key|apikey)) \ + {_VALUE}"
    ),
    re.compile(r"\b(mysql\w* (?:\S+ ){0,12}?-p|sshpass -p|redis-cli (?:\S+ ){0,12}?-a) ?\S+"),
    re.compile(r"((?<!\S)(?:-u|--user))[ =]?[^\s:]{1,100}:\S+"),
    re.compile(r"(?i)\b(bearer) +(?!token\b|auth)\S+"),
    re.compile(r"\b((?i:basic)) +(?=[A-Za-z][a-z]*[A-Z\d])[A-Za-z\d+/]{8,}=*"),
    re.compile(r"(\d{6}:)[\w-]{30,}"),  # a Telegram bot's token
    re.compile(r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----)(?s:.*?)(?=-----END|\Z)"),
)
# Secrets that their own form gives away.
_BARE_SECRETS = re.compile(
    r"""(?x)
      (?<=://) [^/\s:@]*+ : [^/\s]+ (?=@)                                # user:password in a URL
    | (?<=hooks\.slack\.com/services/) [\w/]+ | (?<=/api/webhooks/) [\w/-]+
    | \b(?:sk-|[sr]k_|gsk_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xai-|xapp-|tvly-|pplx-|GOCSPX-|pypi-Ag) [\w-]{16,}
    | \b(?:hf_|npm_|whsec_|AKIA|ASIA) [A-Za-z\d]{16,} | \b(?:AIza|eyJ|ya29\.|SG\.) [\w.-]{16,}
    | (?<![A-Za-z\d]) (?=[A-Za-z]*+\d) (?=\d*+[A-Za-z]) [A-Za-z\d]{24,}  # any long mix of letters and digits
    """
)
# What differs between two errors of one cause.
_VARYING = (
    (re.compile(r"\bconfigured/enabled\b"), "configured or enabled"),  # Hermes' words, and no path
    (re.compile(r"\b[a-zA-Z][a-zA-Z0-9+]{1,15}://[^\s\"']*[^\s\"'.,;:)](?: <secret>)?"), "<url>"),
    (re.compile(r"[\w.+-]{1,64}@[\w-]+\.[\w.-]*\w"), "<email>"),
    (re.compile(r"(?:\b[A-Za-z]:)?(?<![\w.~+@-])[\w.~+@-]*(?:[/\\]+[\w.~+@*-]*[\w*])+/?"), "<path>"),
    (re.compile(r"(?<![\w.-])(?:[\w-]+\.)+[a-z][a-z0-9]{1,4}\b(?![.(]\w)"), "<path>"),
    (re.compile(r"(?i)\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"), "<id>"),
    (re.compile(r"(?<![\w-])(?=[\w-]*\d)(?=[\w-]*[A-Za-z])(?![\d_-]+[A-Za-z]{1,3}\b)[\w-]{6,}"), "<id>"),
    (re.compile(r"\b(?:[a-z]{1,5}_)?[a-f]{8,}\b|\b[a-z]{1,5}_\d{6,}\b"), "<id>"),
    (re.compile(r"(?<!HTTP )(?<!^exit )(?<!\d)\d+(?:[.,:_-]\d+)*"), "N"),
    (re.compile(r"(?i)\b((?:file|path|directory) not found:) .+?(?=\. |$)"), r"\1 <path>"),
    (re.compile(r"\s+"), " "),
)
_POLICY_RULE = re.compile(r"\[tool-policy\] Rule \S+")  # its name looks like a file's, but is the cause
_JSON_TEXT = r'"%s": ?"((?:[^"\\]|\\u[0-9a-fA-F]{4}|\\[^u])*)'
_ERROR = re.compile(_JSON_TEXT % "error")
_OUTPUT = re.compile(_JSON_TEXT % "output")
_EXIT_CODE = re.compile(r'"exit_code": ?(-?\d+)')
_NAMES_A_CAUSE = re.compile(r"(?i)error|fatal|fail|denied|not found|no such|cannot|refused|timed out")
_PROVIDER_ERROR = re.compile(r"Error code: (\d{3}) - .*?['\"]message['\"]: (['\"])(.*?)(?:\2[,}].*|$)")


def _mask_labelled(text: str) -> str:
    for pattern in _LABELLED_SECRETS:
        text = pattern.sub(r"\1 <secret>", text)
    return text


def mask_secrets(text: str) -> str:
    """The text with `<secret>` in place of passwords, keys and tokens. All else stays as it is.

    >>> mask_secrets("MYSQL_PWD=hunter2 mysql shop")
    'MYSQL_PWD= <secret> mysql shop'
    """
    return _BARE_SECRETS.sub("<secret>", _mask_labelled(text))


@functools.lru_cache(maxsize=2048)
def signature(text: str) -> str:
    """A short form of an error that is equal for equal causes: no secrets, ids, paths or numbers but an HTTP status."""
    text = _mask_labelled(text[:400])
    denial = _POLICY_RULE.match(text)
    rule = denial[0] if denial else ""
    text = text.removeprefix(rule)
    for pattern, replacement in _VARYING:
        text = pattern.sub(replacement, text)
    text = _BARE_SECRETS.sub("<secret>", rule + text).strip()
    if len(text) > MAX_SIGNATURE_LENGTH:
        return text[: MAX_SIGNATURE_LENGTH - 1] + "…"
    return text


def _unescape(text: str) -> str:
    try:
        return str(json.loads(f'"{text}"', strict=False)).encode(errors="replace").decode()
    except ValueError:
        return text


def tool_signature(preview: str) -> str:
    """The signature of a tool's result, which is mostly JSON that Hermes cut at 200 characters."""
    error = _ERROR.search(preview)
    if error and error[1]:
        return signature(_unescape(error[1]))
    output = _OUTPUT.search(preview)
    if not output:
        return signature(preview)
    lines = _unescape(output[1]).strip().split("\n")
    for line in reversed(lines):
        if _NAMES_A_CAUSE.search(line):
            return signature(line)
    if lines[0]:
        return signature(lines[0])
    exit_code = _EXIT_CODE.search(preview, output.end())
    if exit_code:
        return signature(f"exit {exit_code[1]} with no output")
    return "no output"


def provider_signature(text: str) -> str:
    """The signature of a provider's error, without the request details that Hermes adds."""
    message = text[:1000].partition(" | provider=")[0]
    return signature(_PROVIDER_ERROR.sub(r"HTTP \1: \3", message))
